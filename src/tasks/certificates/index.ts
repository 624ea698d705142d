import { dateOf, expiryFaults, nodeCertificates } from '../../cluster/certificates.js';
import type { Feature, StatusItem } from '../../cluster/feature.js';
import { collect, liveCluster } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { timerApplies, timerFault, timerState } from '../../cluster/timer.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { ifReachable, Refusal } from '../../engine/errors.js';
import { task } from '../../engine/task.js';
import { isNode } from '../../inventory/model.js';
import { RENEWAL_KEY } from './policy.js';
import { dueForUp, hasExpired, renewControlPlane, renewDue, renewKubelet } from './renew.js';
import { certificateTimer, resetCertificateTimer, TIMER } from './timer.js';

/** Speaks only of what this run does not renew. */
const certificateExpiry = task('certificate-expiry', 'Check when the certificates expire', async (context) => {
  const [all, cluster, due] = await Promise.all([
    context.read(nodeCertificates),
    liveCluster(context),
    dueForUp(context),
  ]);
  const left = all.filter((one) => !due?.some(({ name }) => name === one.name));
  const faults = expiryFaults(left, new Date());
  // Every later step would wait for an API that cannot come up.
  const keepsApiDown = left.some((one) => one.kind === 'control-plane' && hasExpired(one));
  if (!cluster && keepsApiDown) throw new Refusal(`no API server answers, and ${faults.join('; ')}`);
  for (const fault of faults) context.warn(fault);
  return [];
});

/** Undefined on a host that is not meant to have the timer. */
async function renewalOn(fleet: FleetReader, reader: HostReader): Promise<{ fault?: string } | undefined> {
  const isWanted = fleet.inventory.get(kubernetesSettings).renewCertificates;
  if (!isWanted || !reader.host.roles.includes('control-plane')) return undefined;
  const [applies, state] = await Promise.all([
    timerApplies(fleet, reader, TIMER, [RENEWAL_KEY]),
    reader.read(timerState(TIMER)),
  ]);
  return applies ? { fault: timerFault(TIMER, state) } : undefined;
}

/** One item for each control plane, and for a worker only if something is wrong. */
async function statusOn(fleet: FleetReader, reader: HostReader): Promise<StatusItem[]> {
  const [all, renewal] = await Promise.all([reader.read(nodeCertificates), renewalOn(fleet, reader)]);
  const item = { kind: 'certificate', name: reader.host.name };
  const [first] = all.filter(({ kind }) => kind === 'control-plane').sort((a, b) => +a.expires - +b.expires);
  const faults = [...expiryFaults(all, new Date()), ...(first && renewal?.fault ? [renewal.fault] : [])];
  if (faults.length > 0) {
    return [{ ...item, state: all.some(hasExpired) ? 'failed' : 'warning', detail: faults.join('; ') }];
  }
  const how = renewal ? ', and a timer renews them' : '';
  return first ? [{ ...item, state: 'ok', detail: `good until ${dateOf(first)}${how}` }] : [];
}

export const certificates: Feature = {
  tasks: [
    certificateExpiry,
    task('expired-certificates', 'Renew the certificates that have expired', renewDue('expired')),
    task('due-certificates', 'Renew the certificates that are near their end', renewDue('expiring')),
    certificateTimer,
    task('renew-kubelet-certificate', "Renew a kubelet's certificate that it has not renewed itself", renewKubelet),
    task('renew-certificates', "Renew the control plane's certificates", renewControlPlane),
  ],
  cleanUp: resetCertificateTimer,
  status: (fleet) =>
    collect(fleet.selected.filter(isNode), async (host) => (await ifReachable(statusOn(fleet, fleet.on(host)))) ?? []),
};
