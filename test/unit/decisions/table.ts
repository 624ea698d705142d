// Tables of what a task decides on fake hosts. To add a case, copy a row.
import { describe, expect, test } from 'vitest';
import { merge } from '../../../lab/inventory.js';
import { bare, cluster, controlPlaneOf, fakeHosts, memberOf, prints } from '../../support/fake-host.js';
import type { HostState } from '../../support/host-states.js';

type Text = string | RegExp;
type Changes = Partial<HostState>;

/** An outcome that a row leaves out must not happen: no change, risk, skip, refusal or warning. */
interface Row {
  /** Their addresses are 192.0.2.1, 192.0.2.2 and so on. */
  hosts: Record<string, HostState>;
  /** The host that the task is planned on, which is the last by default. */
  on?: string;
  inventory?: Record<string, unknown>;
  limit?: string;
  /** The summary of each change, whole and in order. */
  plans?: Text[];
  risks?: string[];
  /** The summary of each step that only waits. It is compared only if given. */
  waits?: Text[];
  /** Parts of the changes' diffs. */
  diff?: Text[];
  /** A part of the reason, of the error, or of each warning. */
  skips?: Text;
  refuses?: Text;
  warns?: Text[];
}

const whole = (text: Text) => (typeof text === 'string' ? text : expect.stringMatching(text));
const part = (text?: Text) => (typeof text === 'string' ? expect.stringContaining(text) : text && whole(text));

/** What a task's rows start from. The filter of Db2's port has tests of its own, and would be in each of its plans. */
const BASE_INVENTORY = { db2: { db2: { allowFrom: '0.0.0.0/0' } } };

export function decisionsOf(task: string, rows: Record<string, Row>) {
  describe(task, () => {
    test.each(Object.entries(rows))('%s', async (_, row) => {
      const { hosts, on = Object.keys(hosts).at(-1), limit } = row;
      const inventory = merge(BASE_INVENTORY[task] ?? {}, row.inventory ?? {});
      const { plans, risks, checks, changes, skipped, error, warnings } = await fakeHosts(hosts, inventory).plan(
        task,
        on,
        { limit },
      );

      expect({ refuses: error, skips: skipped, plans, risks, warns: [...new Set(warnings)] }).toEqual({
        refuses: part(row.refuses),
        skips: part(row.skips),
        plans: (row.plans ?? []).map(whole),
        risks: row.risks ?? [],
        warns: (row.warns ?? []).map(part),
      });
      if (row.waits) expect(checks).toEqual(row.waits.map(whole));
      for (const text of row.diff ?? []) expect(changes.map(({ diff }) => diff).join('')).toMatch(text);
    });
  });
}

/** Kubernetes 1.34.3, with Docker 26.1.5 and containerd 1.7.24. */
export const built = cluster();
export const adopted = cluster({ origin: 'adopted' });

// The usual sets of hosts. The changes are to the last host of each.
export const newHost = (changes?: Changes) => ({ cp: bare(changes) });
export const db2Host = (changes?: Changes) => ({ db: bare({ roles: ['db2'], ...changes }) });
export const controlPlane = (changes?: Changes, of = built) => ({ cp: controlPlaneOf(of, changes) });
export const newWorker = (changes?: Changes, of = built) => ({ cp: controlPlaneOf(of), node1: bare(changes) });
export const worker = (changes?: Changes, of = built) => ({ cp: controlPlaneOf(of), node1: memberOf(of, changes) });
export const threeControlPlanes = (changes?: Changes) => ({
  cp1: controlPlaneOf(built),
  cp2: controlPlaneOf(built),
  cp3: controlPlaneOf(built, changes),
});

// Facts that several tables set.
export const kernel = (more) => ({
  kernel: { hostname: 'localhost', release: '5.14.0-500.el9.x86_64', architecture: 'x86_64', ...more },
});
export const os = (id: string, version: number) => ({
  'OS release': prints(`ID=${id}\nVERSION_ID=${version}\nPRETTY_NAME="${id} ${version}"\n`),
});
export const listening = (port: number, program: string, address = '0.0.0.0', protocol = 'tcp') => ({
  'listening ports': [{ protocol, address, port, program }],
});
export const dockerRuns = (runningContainers: number, cgroupDriver = 'systemd') => ({
  'Docker status': { cgroupDriver, runningContainers },
});
