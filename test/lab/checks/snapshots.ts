// The snapshots that a control plane takes with nothing said in the inventory.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { openArchive } from '../../../src/tasks/backup/archive.js';
import { eventually, type LabHost, provision, scratchFolder } from '../support/index.js';

const FOLDER = '/var/lib/provision/snapshots';
const UNIT = 'provision-snapshot';

async function statusOf(host: LabHost, inventory: string) {
  const { items } = JSON.parse((await provision(['status', inventory, '--json'])).stdout);
  return items.find(({ kind, name }) => kind === 'snapshot' && name === host.name);
}

export async function openedFrom(host: LabHost, path: string) {
  const copy = join(scratchFolder(), 'copy.tar.gz');
  writeFileSync(copy, Buffer.from(await host.sh(`base64 -w0 ${path}`), 'base64'));
  return openArchive(copy);
}

export async function expectDailySnapshots(host: LabHost, inventory: string) {
  const named = (time: string) => `snapshot-${host.name}-${time}T000000Z.tar.gz`;
  const old = ['1', '2', '3', '4', '5', '6', '7'].map((day) => named(`2020010${day}`));
  const planted = named('20990101');
  const listing = async () => (await host.sh(`ls -A ${FOLDER}`)).split('\n');
  await host.sh(`mkdir -p ${FOLDER}; mount -t tmpfs -o size=16m tmpfs ${FOLDER}; cd ${FOLDER}
    for name in ${old.join(' ')} ${planted}; do echo old >$name; touch -d '3 days ago' $name; done; chown lab ${planted}`);

  // The timer starts as after a boot that follows two days off.
  await host.sh(`systemctl stop ${UNIT}.timer; touch -d '2 days ago' /var/lib/systemd/timers/stamp-${UNIT}.timer
    systemctl start ${UNIT}.timer`);
  await eventually(async () => expect(await listing()).not.toContain(old[0]), { timeoutMs: 300_000 });
  const kept = await listing();
  expect(kept).toEqual([...old.slice(1), expect.stringMatching(/^snapshot-/), planted]);
  expect(await openedFrom(host, `${FOLDER}/${kept[6]}`)).toMatchObject({ isOurs: true });
  const age = new RegExp(`the last good one is \\d+ min old: ${FOLDER}/${kept[6]}$`);
  expect(await statusOf(host, inventory)).toMatchObject({ state: 'ok', detail: expect.stringMatching(age) });

  // This leaves 4 kB beyond the twentieth that has to stay free.
  await host.sh(`fallocate -l $(($(stat -f -c '%a * %S - %b * %S / 20' ${FOLDER}) - 4096)) ${FOLDER}/z-filler`);
  expect((await host.run(`systemctl start ${UNIT}`)).code).toBe(1);
  await eventually(() => host.sh(`journalctl -u ${UNIT} | grep 'there is no room for a snapshot in ${FOLDER}'`));
  expect(await listing()).toEqual([...kept, 'z-filler']);
  // A reboot makes systemd forget the failure too.
  await host.sh(`systemctl reset-failed ${UNIT}`);
  expect(await statusOf(host, inventory)).toMatchObject({ state: 'warning', detail: expect.stringMatching(age) });

  await host.sh(`umount ${FOLDER}; systemctl start ${UNIT}`);
  expect(await host.sh('ls -A /var/lib/provision/transit')).toBe('');
}

/** After a `reset`, whose output this is. */
export async function expectSnapshotFromReset(host: LabHost, output: string) {
  const path = await host.sh(`ls ${FOLDER}/before-reset-*.tar.gz | tail -n 1`);
  expect(output).toContain(`${path} on ${host.name}`);
  expect(await openedFrom(host, path)).toMatchObject({ isOurs: true });
  expect(await host.sh('systemctl list-timers --all')).not.toMatch(/provision-(snapshot|certificates)/);
}
