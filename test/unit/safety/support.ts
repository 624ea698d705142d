import { stringify } from 'yaml';
import { checkTask } from '../../../src/engine/check.js';
import { Redactor } from '../../../src/engine/redactor.js';
import { clusterObjects } from '../../../src/facts/cluster-objects.js';
import { nodeList } from '../../../src/facts/kubectl.js';
import { sections } from '../../../src/tasks/features.js';
import { load } from '../inventory/support.js';

export const fileWith = (text, mode = '0644') => ({ mode, owner: 'root', group: 'root', content: Buffer.from(text) });

export async function inventoryWith(settings, roles = ['control-plane']) {
  const hosts = { one: { address: '192.0.2.10', roles } };
  return load({ 'inventory.yml': stringify({ hosts, ...settings }) }, { sections });
}

const BARE = {
  membership: { joined: false },
  'OS release': { id: 'rocky', version: '9.4', major: 9 },
  'installed packages': new Map(),
  'cgroup version': 2,
  'systemd version': 252,
  'local addresses': [],
  'containerd status': undefined,
  'Docker status': undefined,
};

/** What a fact finds on a host with nothing on it. */
function bare({ name, parse }) {
  if (name in BARE) return BARE[name];
  if (/^(file|text of) /.test(name)) return undefined;
  if (name.startsWith('unit ')) return { exists: true, active: true, atBoot: 'enabled' };
  if (name.includes(' watches: ')) return { now: [], atStart: [], newerThanStart: [] };
  if ([nodeList.name, clusterObjects.name].includes(name)) return { problem: 'no API server' };
  return parse({ code: 0, stdout: '', stderr: '', bytes: Buffer.of() });
}

export function runningCluster() {
  const node = { metadata: { name: 'one', uid: '1' }, status: { addresses: [] } };
  return {
    membership: { joined: true, controlPlane: true, origin: 'built' },
    [nodeList.name]: { value: { items: [node] } },
    [clusterObjects.name]: { value: { config: {}, kubelet: {}, notes: {} } },
  };
}

/** The shell that a change would run. */
export async function scriptsOf(change) {
  const scripts = [];
  await change.apply({ run: async ({ source }) => scripts.push(source) });
  return scripts.join('\n');
}

const answer = (given, fact) => (typeof given === 'function' ? given(fact) : given);

/** A stand-in for one host's context. `facts` has the parsed answers by name, or functions that give them. */
export function contextOf(inventory, facts = {}) {
  const redactor = new Redactor();
  for (const secret of inventory.secrets) redactor.add(secret.reveal());
  const context = {
    inventory,
    redactor,
    host: inventory.hosts[0],
    read: async (fact) => (fact.name in facts ? answer(facts[fact.name], fact) : bare(fact)),
    selected: inventory.hosts,
    parameter: () => undefined,
    on: () => context,
    once: (compute) => compute(context),
    warn: () => undefined,
    conceal: (secret) => redactor.add(secret),
    earlierChanges: async () => [],
  };
  return context;
}

export async function changesOf(task, context) {
  return (await checkTask(context, task)).changes;
}
