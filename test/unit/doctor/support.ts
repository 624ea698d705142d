import { manifestPath, STATIC_PODS } from '../../../src/cluster/static-pods.js';
import { diagnose } from '../../../src/tasks/doctor/examine.js';
import { doctor } from '../../../src/tasks/doctor/index.js';
import { changed, cluster, controlPlaneOf, fakeHosts, memberOf, prints } from '../../support/fake-host.js';
import type { HostState } from '../../support/host-states.js';

const MANIFEST = `
spec:
  containers:
    - ports: [{ name: probe-port, containerPort: 1234 }]
      livenessProbe: { httpGet: { host: 127.0.0.1, path: /livez, port: probe-port, scheme: HTTPS } }`;

const RESOLVES = { facts: { 'address of api.lab.internal': '192.0.2.1' } };

type Faults = Partial<Record<'cp' | 'node1' | 'node2', Partial<HostState>>>;

/** A healthy control plane and two workers, but for the faults. */
export function hostsWith(faults: Faults = {}, settings = {}, ours = cluster()) {
  const files = Object.fromEntries(STATIC_PODS.map((pod) => [manifestPath(pod), MANIFEST]));
  const states = { cp: controlPlaneOf(ours, { files }), node1: memberOf(ours), node2: memberOf(ours) };
  const entries = Object.entries(states).map(([name, state]) => [name, changed(state, RESOLVES, faults[name] ?? {})]);
  return fakeHosts(Object.fromEntries(entries), settings);
}

/** The diagnosis of the doctor's own examinations, with each root cause as `HOST: SUMMARY` in `roots`. */
export async function diagnosisOf(hosts: ReturnType<typeof hostsWith>, limit?: string) {
  const diagnosis = await hosts.read((fleet) => diagnose(fleet, [doctor]), { limit });
  const line = ({ host = 'cluster', summary }) => `${host}: ${summary}`;
  const [first] = diagnosis.findings;
  return { ...diagnosis, first, roots: diagnosis.findings.map(line), symptoms: first?.symptoms.map(line) };
}

/** A unit that systemd restarts in a loop, with this in its journal. */
export function crashing(name: string, log: string): Partial<HostState> {
  const facts = {
    [`last run of ${name}.service`]: prints(
      'ActiveState=activating\nSubState=auto-restart\nResult=exit-code\nExecMainStatus=1',
    ),
    [`complaints of ${name}.service`]: prints(log),
  };
  return { units: { [`${name}.service`]: 'stopped' }, facts };
}
