import { expect, test } from 'vitest';
import { db2Examinations, db2ReportFiles } from '../../../src/tasks/db2/diagnosis.js';
import { bare, fails, fakeHosts, prints, RECORDED, recorded } from '../../support/fake-host.js';

const { container } = recorded().facts['container db2'];
const DATA = { '/var/lib/db2/config/db2inst1': '' };
const PORT = `answer of Db2 on ${RECORDED.address}:50000`;
const UP = `--limit ${RECORDED.name}`;

const inState = (State) => ({ 'container db2': { known: true, container: { ...container, State } } });
const exited = (more = {}) => inState({ Status: 'exited', ExitCode: 137, ...more });
const answers = (text) => ({ 'connection to sample': prints(`provision: start-up is over\n${text}`) });
const startedAgo = (seconds) => ({
  'connection to sample': prints('provision: in setup (*) Creating database'),
  "age of Db2's container": prints(`${seconds}\n`),
});

function findings(facts, files = DATA) {
  const usual = { [PORT]: prints(''), 'log of container db2': prints('last words\n') };
  return fakeHosts({ [RECORDED.name]: recorded({ files, facts: { ...usual, ...facts } }) }).read(async (fleet) => {
    const context = { ...fleet, ...fleet.on(fleet.selected[0]) };
    return (await Promise.all(db2Examinations.map(({ examine }) => examine(context)))).flat();
  });
}

test('a Db2 that works has no finding', async () => {
  expect(await findings({})).toEqual([]);
});

test.each([
  ['Docker is not running', { 'container db2': { known: false } }, UP],
  ['there is no container', { 'container db2': { known: true } }, UP],
  ['container is exited', exited(), UP],
  ['ran out of memory', exited({ OOMKilled: true }), UP],
  ['keeps exiting', exited({ Status: 'restarting' }), UP],
  ['instance is stopped', answers('SQL1032N  No start'), UP],
  ['has no database sample', answers('SQL1013N  Not found'), UP],
  ['refuses the password', answers('SQL30082N  Failed'), UP],
  ['accepts no connection', answers('SQL1116N  BACKUP PENDING'), UP],
  ['accepts no connection', answers('SQL1042C  Unexpected'), 'docker logs'],
  ['has been starting for 21 minutes', startedAgo(1260), 'docker logs'],
  ['nothing answers on', { [PORT]: fails(1, 'Connection refused') }, UP],
  ['data is full', { 'free space for /var/lib/db2': 0 }, 'du -xh'],
])('%s is a fault', async (summary, facts, command) => {
  const [found, ...others] = await findings(facts);
  expect(others).toEqual([]);
  expect(found).toMatchObject({ summary: expect.stringContaining(summary), command: expect.stringContaining(command) });
  expect(found.warning).toBeFalsy();
  expect(found.follows).toContainEqual({ area: 'disk', host: RECORDED.name });
});

test.each([
  ['still starting', startedAgo(60)],
  ['nearly full', { 'free space for /var/lib/db2': 500 }],
])('%s is a warning', async (summary, facts) => {
  expect(await findings(facts)).toMatchObject([{ summary: expect.stringContaining(summary), warning: true }]);
});

test("data that is not mounted is named, with the container's last words", async () => {
  expect(await findings(exited(), {})).toMatchObject([
    {
      summary: 'Db2 is stopped, and its data is not in /var/lib/db2',
      evidence: expect.arrayContaining(['last words']),
    },
  ]);
});

test('only a Db2 host has files for a report', async () => {
  const counts = await fakeHosts({ other: bare({ roles: [] }), db: bare({ roles: ['db2'] }) }).read(
    async ({ inventory }) => inventory.hosts.map((host) => db2ReportFiles(host, inventory).length),
  );
  expect(counts).toEqual([0, 5]);
});
