import { loadControlPlaneFiles } from '../../cluster/control-plane-files.js';
import { clusterView } from '../../cluster/objects/live.js';
import { ownerOf } from '../../cluster/objects/object.js';
import { controlPlaneFile } from '../../cluster/overlays/implied.js';
import { ENFORCE_LABEL } from '../../cluster/pod-security.js';
import { hostTest } from '../../cluster/proof.js';
import { OWN_FILES, podSecurityOf } from '../../cluster/settings/api-server.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { skip, task, type Resource } from '../../engine/task.js';
import { kubectl } from '../../facts/kubectl.js';
import { consentTo } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';

/** The API server warns of the pods that a namespace's new level would refuse, also in a dry run. */
function namespacesAgainst(level: string): Fact<string[]> {
  const script = sh`${kubectl} label namespaces -l ${`!${ENFORCE_LABEL}`} --dry-run=server ${`${ENFORCE_LABEL}=${level}`}`;
  const parse = ({ stderr }: { stderr: string }): string[] =>
    [...stderr.matchAll(/existing pods in namespace "([^"]+)" violate/g)].map(([, name = '']) => name);
  return namedFact(`namespaces whose pods are not ${level}`, script, parse, { slow: true, timeoutSeconds: 300 });
}

/** Running pods stay, so without this the level would first bite when one of them has to be made again. */
export const consentToEnforce: Resource = async (context) => {
  const settings = podSecurityOf(context.inventory.get(kubernetesSettings));
  if (!settings) return [];
  const config = (await context.once(loadControlPlaneFiles)).find(
    ({ path }) => path === controlPlaneFile(OWN_FILES.admission),
  );
  const [changes = [], view] = await Promise.all([config?.resource(context), clusterView(context)]);
  if (!view || !changes.some(({ writes }) => writes)) return [];
  const ofAddons = view.owned.filter(
    (one) => one.kind === 'Namespace' && !['manifests', 'playbook'].includes(ownerOf(one) ?? ''),
  );
  const spared = ['kube-system', ...settings.exempt, ...ofAddons.map(({ metadata }) => metadata.name)];
  const names = (await context.on(view.via).read(namespacesAgainst(settings.level))).filter(
    (name) => !spared.includes(name),
  );
  if (names.length === 0) return [];
  const summary = `refuse pods such as those that run in ${names.join(', ')} today, which are not ${settings.level}`;
  const keep = `kubernetes.podSecurity: { level: ${settings.level}, exempt: [${[...settings.exempt, ...names].join(', ')}] }`;
  return [consentTo('restrict', summary, { keep, affects: names })];
};

export const verifyPodSecurity = task('verify-pod-security', 'Test the Pod Security level', ({ inventory }) => {
  const settings = podSecurityOf(inventory.get(kubernetesSettings));
  if (!settings) return skip('kubernetes.podSecurity is off');
  const namespace = ['kube-public', 'kube-node-lease'].find((name) => !settings.exempt.includes(name)) ?? 'default';
  return hostTest(`its API server refuses a privileged pod, as not ${settings.level}`, async ({ attempt }) => {
    const create = sh`${kubectl} -n ${namespace} run provision-verify-0 --image none --privileged --dry-run=server`;
    const { code, stderr } = await attempt(create);
    if (code !== 0 && stderr.includes(`violates PodSecurity "${settings.level}:`)) return;
    const fault = code === 0 ? 'admits a privileged pod' : `does not refuse a privileged pod as not ${settings.level}`;
    throw new StepError(`its API server ${fault} in ${namespace}`, {
      output: stderr.trim() || undefined,
      hint: 'Run `provision up`.',
    });
  });
});
