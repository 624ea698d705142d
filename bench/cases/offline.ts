import { writeFile } from 'node:fs/promises';
import { stringify } from 'yaml';
import { within, type Case } from '../findings.js';
import { benchPath, provision } from '../product.js';
import { inTurn, timed, type Contender } from '../timing.js';

async function validating(count: number): Promise<Contender> {
  const host = (index: number): [string, unknown] => [
    `node${index}`,
    {
      address: `198.19.${Math.floor(index / 250)}.${1 + (index % 250)}`,
      roles: [index < 3 ? 'control-plane' : 'worker'],
      groups: [`rack${index % 20}`],
      labels: { disk: 'ssd' },
    },
  ];
  const hosts = Object.fromEntries(Array.from({ length: count }, (_, index) => host(index)));
  const kubernetes = { endpoint: 'api.example.com', podCidr: '10.128.0.0/9' };
  const file = benchPath(`validate-${count}.yml`);
  await writeFile(file, stringify({ hosts, kubernetes }));
  return { run: () => provision('validate', file) };
}

export const validate: Case = {
  title: '`validate`',
  runs: 7,
  async measure(runs) {
    const times = await inTurn(runs, { '500 hosts': await validating(500), '5,000 hosts': await validating(5000) });
    return { series: Object.values(times), verdicts: [within(10, times['5,000 hosts'], times['500 hosts'])] };
  },
};

export const help: Case = {
  title: '`provision --help`',
  runs: 51,
  async measure(runs) {
    const times = await inTurn(runs, {
      provision: { run: () => provision('--help') },
      '`node -e 0`': { run: () => timed([process.execPath, '-e', '0']) },
    });
    return { series: Object.values(times), verdicts: [within(2, times.provision, times['`node -e 0`'])] };
  },
};
