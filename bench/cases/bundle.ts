import { randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { Host } from '../../lab/host/host.js';
import { addHosts, removeHosts } from '../../lab/host/hosts.js';
import { writeInventory } from '../../lab/inventory.js';
import { checkout, statePath } from '../../lab/paths.js';
import { $ } from '../../lab/shell.js';
import type { BundledFile } from '../../src/bundle/contents.js';
import { STAGING } from '../../src/bundle/send.js';
import { writeBundle } from '../../src/bundle/writer.js';
import { fileSha256 } from '../../src/engine/transfer.js';
import { slowLink } from '../delay.js';
import { within, type Case, type Findings } from '../findings.js';
import { peakMemory, smallEnough } from '../memory.js';
import { benchPath, expectUnchanged, provision, provisionCommand } from '../product.js';
import { inTurn, timed, type Series } from '../timing.js';

const MB = 2 ** 20;
const ROUND_TRIP_MS = 20;
/** A login and the commands of a run that sends no file come to a few KB. */
const RERUN_KB = 100;
const TARGET = '/var/lib/provision/target';

const path = (name: string): string => join(benchPath('bundle'), name);
const on = (host: Host, script: string): Promise<string> => $`${host.command(script)}`.text();

async function randomFile(megabytes: number): Promise<BundledFile> {
  const size = megabytes * MB;
  function* pieces(): Generator<Buffer> {
    for (let done = 0; done < megabytes; done++) yield randomBytes(MB);
  }
  await writeFile(path(String(size)), pieces());
  const url = `https://files.example.com/${size}`;
  return { url, size, sha256: await fileSha256(path(String(size))) };
}

function inventoryOf(host: Host, address = host.address, port = 22): Promise<string> {
  return writeInventory(path(`${port}.yml`), [host], {
    ...{ db2: undefined, kubernetes: undefined, runtime: undefined },
    bundle: path('site.bundle'),
    hosts: { [host.name]: { roles: [], ssh: { host: address, port, hostKeys: 'off' } } },
  });
}

/** scp, and then provision. */
async function uploads(
  runs: number,
  host: Host,
  file: BundledFile,
  link: string,
  port?: number,
): Promise<[Series, Series]> {
  const address = port ? '127.0.0.1' : host.address;
  const inventory = await inventoryOf(host, address, port);
  const options = ['StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null', `Port=${port ?? 22}`];
  const scp = ['scp', '-qF/dev/null', '-i', statePath('id_ed25519'), ...options.map((option) => `-o${option}`)];
  const upload = [process.execPath, ...process.execArgv, join(checkout, 'bench/upload.ts'), inventory, file.sha256];
  const before = (): Promise<string> => on(host, `rm -rf ${STAGING} /var/tmp/copy`);
  const times = await inTurn(runs, {
    [`scp, ${link}`]: { before, run: () => timed([...scp, path(String(file.size)), `lab@${address}:/var/tmp/copy`]) },
    [`provision, ${link}`]: {
      before,
      async run() {
        const { output } = await timed(upload);
        return { seconds: parseFloat(output), output };
      },
    },
  });
  await before();
  return Object.values(times) as [Series, Series];
}

/** The whole command, which puts the file in its place, and then the same command again. */
async function twoRuns(host: Host, { url, sha256 }: BundledFile): Promise<Findings['verdicts']> {
  const tasks = [{ download: { url, sha256, path: TARGET } }];
  await writeFile(path('play.yml'), stringify([{ name: 'file', hosts: 'all', tasks }]));
  const args = ['run', path('play.yml'), '-i', await inventoryOf(host)];
  const { peakMb } = await peakMemory(provisionCommand(...args));
  if (!(await on(host, `sha256sum ${TARGET}`)).startsWith(sha256)) throw new Error('the file did not arrive');
  const received = async (): Promise<number> => Number(await on(host, 'cat /sys/class/net/eth0/statistics/rx_bytes'));
  const before = await received();
  expectUnchanged(await provision(...args));
  const rerunKb = ((await received()) - before) / 1024;
  return [
    smallEnough(peakMb),
    { target: 'a rerun sends no file', measured: `${rerunKb.toFixed(0)} KB in all`, met: rerunKb < RERUN_KB },
  ];
}

export const bundle: Case = {
  title: 'Sending from a bundle of more than 2 GB',
  runs: 5,
  async measure(runs) {
    await mkdir(path(''), { recursive: true });
    const [host] = (await addHosts(['bundle1'])) as [Host];
    const relay = await slowLink(host.address, ROUND_TRIP_MS);
    try {
      const [large, small] = [await randomFile(2048), await randomFile(256)];
      const holdings = { systems: [], images: [], charts: [], releases: [], files: [large, small] };
      await writeBundle(path('site.bundle'), holdings, 'bench', ({ size }) => createReadStream(path(String(size))));
      const pairs = [
        await uploads(runs, host, large, '2 GB'),
        await uploads(runs, host, small, `256 MB with a ${ROUND_TRIP_MS} ms round trip`, relay.port),
      ];
      const ratios = pairs.map(([scp, ours]) => within(1.3, ours, scp));
      return { series: pairs.flat(), verdicts: [...ratios, ...(await twoRuns(host, large))] };
    } finally {
      relay.close();
      await Promise.all([removeHosts([host]), rm(path(''), { recursive: true })]);
    }
  },
};
