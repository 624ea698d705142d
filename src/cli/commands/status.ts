import { provisionCommand } from '../../cluster/diagnosis.js';
import type { StatusItem } from '../../cluster/feature.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import { statusView } from '../../report/status.js';
import { hostList } from '../../report/words.js';
import { excusingDrained, failedItem, statusItems } from '../../tasks/doctor/status-faults.js';
import { features } from '../../tasks/features.js';
import { EXIT, printResult, type ExitCode, type Invocation } from '../invocation.js';
import { openProject, type Project } from '../project.js';
import { withSession, type Session } from '../session.js';

async function gather({ fleet, selected }: Session): Promise<StatusItem[]> {
  const logins = selected.map(async (host): Promise<StatusItem> => {
    try {
      const user = await fleet.reader.on(host).loginUser();
      return { kind: 'host', name: host.name, state: 'ok', detail: `reachable as ${user}` };
    } catch (error) {
      return failedItem('host', host.name, error);
    }
  });
  const [hosts, items] = await Promise.all([Promise.all(logins), statusItems(fleet.reader, features)]);
  const described = new Set(items.filter(({ kind }) => kind === 'host').map(({ name }) => name));
  const all = [...hosts.filter(({ name }) => !described.has(name)), ...items];
  return excusingDrained(all).map((item) => ({ ...item, detail: fleet.redactor.text(item.detail) }));
}

/** What can be broken while every item is ok. */
function blindSpots({ inventory, selected }: Project): string[] {
  const leftOut = inventory.hosts.filter((host) => !selected.includes(host)).map(({ name }) => name);
  const traffic = 'traffic between pods, to Services and to DNS, which `provision verify` tests';
  return [
    ...(hasCluster(inventory) ? [traffic] : []),
    ...(leftOut.length > 0 ? [`${hostList(leftOut)}, which --limit leaves out`] : []),
  ];
}

export async function status(invocation: Invocation): Promise<ExitCode> {
  const project = await openProject(invocation);
  const items = await withSession(project, {}, gather);
  invocation.terminal.signal.throwIfAborted();
  const ok = items.every((item) => item.state !== 'failed');
  const notChecked = blindSpots(project);
  const view = statusView(items, notChecked, provisionCommand(project.inventory, 'doctor'));
  printResult(invocation, { ok, items, notChecked }, view);
  return ok ? EXIT.done : EXIT.failed;
}
