// `kubernetes.hardening`, `audit`, `podSecurity`, `oidc` and `files`. Their flags are in cluster/overlays/implied.ts.
import { randomUUID } from 'node:crypto';
import { loadControlPlaneFiles } from '../../cluster/control-plane-files.js';
import type { Feature, StatusItem } from '../../cluster/feature.js';
import { readOnEach } from '../../cluster/live.js';
import { AUDIT_LOG, controlPlaneFile, impliedFlags, type ImpliedFlag } from '../../cluster/overlays/implied.js';
import { podOf } from '../../cluster/pod-programs.js';
import { hostTest } from '../../cluster/proof.js';
import { auditOf, OWN_FILES } from '../../cluster/settings/api-server.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { staticPods, type StaticPods } from '../../cluster/static-pods.js';
import type { FleetReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { skip, task } from '../../engine/task.js';
import { fromJson } from '../../facts/documents.js';
import { kubectl } from '../../facts/kubectl.js';
import { valueAt } from '../../inventory/data.js';
import { hostsWithRole } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';
import { etcdOwner, verifyHardening } from './cis.js';
import { filesTask, oldFilesTask } from './files.js';
import { verifyPodSecurity } from './pod-security.js';

const LOG_SECONDS = 15;

const verifyAudit = task('verify-audit', 'Test the audit log', ({ inventory }) => {
  const audit = auditOf(inventory.get(kubernetesSettings));
  if (!audit) return skip('kubernetes.audit is off');
  return hostTest(`a request shows in ${AUDIT_LOG}`, async ({ attempt, run, waitFor }) => {
    const name = `provision-verify-${randomUUID()}`;
    // A policy may leave out reads, or all but Secrets, so a Secret is both read and written. Nothing is stored.
    await run(sh`${kubectl} -n kube-public get secret ${name} --ignore-not-found
      ${kubectl} -n kube-public create secret generic ${name} --dry-run=server`);
    const why = audit.policy ? `, or ${audit.policy} logs no request about a Secret` : '';
    await waitFor('the request to show in the audit log', LOG_SECONDS, async () => {
      const { code } = await attempt(sh`grep -qF ${name} ${AUDIT_LOG}`);
      return code === 0 || `the API server does not write the log${why}`;
    });
  });
});

function isInForce({ component, name, value }: ImpliedFlag, pods: StaticPods): boolean {
  const pod = podOf([component]);
  return !!pod && !!pods[pod]?.flags.includes(`--${name}=${value}`);
}

/** A manifest has a value such as `oidc:` in quotes, and such flags are not read. */
const isPlain = ({ value }: ImpliedFlag): boolean => /^[!-~]*[\w/]$/.test(value);

const verifyOidc = task('verify-oidc', 'Test the way to the OIDC issuer', ({ inventory }) => {
  const settings = inventory.get(kubernetesSettings);
  if (!settings.oidc) return skip('kubernetes.oidc is off');
  const { issuer, ca } = settings.oidc;
  return hostTest(`its API server is set up for ${issuer}, which it can reach and trust`, async ({ read, run }) => {
    const pods = await read(staticPods);
    if (impliedFlags(settings).some((flag) => flag.by === 'oidc' && isPlain(flag) && !isInForce(flag, pods)))
      throw new StepError('its API server lacks the flags for the issuer', { hint: 'Run `provision up`.' });
    const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
    const trust = ca ? ['--cacert', controlPlaneFile(OWN_FILES.issuerCa)] : [];
    const answer = await run(sh`curl -q -fsS --noproxy '*' --max-time 15 --max-filesize 1000000 ${trust} ${url}`, {
      failure: `cannot fetch ${url}`,
      hint: 'The API server calls it directly, without a proxy. For a CA of your own, set kubernetes.oidc.ca.',
    });
    const named = valueAt(fromJson(url, answer), ['issuer']);
    if (named !== issuer)
      throw new StepError(`the issuer calls itself ${JSON.stringify(named)}`, {
        hint: 'Write just that as kubernetes.oidc.issuer.',
      });
  });
});

/** One line for each setting that is on. */
async function status(fleet: FleetReader): Promise<StatusItem[]> {
  const flags = impliedFlags(fleet.inventory.get(kubernetesSettings)).filter(isPlain);
  if (flags.length === 0) return [];
  const found = await readOnEach(fleet, hostsWithRole(fleet.inventory, 'control-plane'), staticPods);
  const planes = found.filter(({ value }) => value['kube-apiserver']);
  const names = (some: typeof planes): string => some.map(({ host }) => host.name).join(', ');
  return [...new Set(planes.length > 0 ? flags.map(({ by }) => by) : [])].map((name) => {
    const lacking = planes.filter(({ value }) => flags.some((flag) => flag.by === name && !isInForce(flag, value)));
    return lacking.length > 0
      ? { kind: 'security', name, state: 'failed', detail: `not set up on ${names(lacking)}: run \`provision up\`` }
      : { kind: 'security', name, state: 'ok', detail: `set up on ${names(planes)}` };
  });
}

export const hardening: Feature = {
  tasks: [
    filesTask,
    oldFilesTask,
    etcdOwner,
    ...[verifyAudit, verifyPodSecurity, verifyOidc, verifyHardening].map((test) => ({ ...test, guards: [] })),
  ],
  status,
  readFiles: (inventory) => loadControlPlaneFiles({ inventory }).then(() => []),
};
