// What Helm is told to do. Each is a job, so that only a power cut can leave a release half done.
import { bundleOf } from '../../../bundle/settings.js';
import { lackedBy } from '../../../cluster/bundled/lacks.js';
import { requireCluster } from '../../../cluster/live.js';
import { namedObjects, queryApi } from '../../../cluster/objects/live.js';
import { registryAuths } from '../../../cluster/registry-logins.js';
import { rolloutTimeout } from '../../../cluster/settings/addons.js';
import { registrySettings } from '../../../cluster/settings/registries.js';
import type { ApplyContext } from '../../../engine/context.js';
import { ADMIN_CONF, kubectl, ownApiServer } from '../../../facts/kubectl.js';
import type { Host, Inventory } from '../../../inventory/model.js';
import { PROXY_ENVIRONMENT } from '../../../platform/platform.js';
import { sh, type Script } from '../../../ssh/script.js';
import { dataHoldersOf, KEEP_POLICY, RELEASE_LABEL, type Installed } from './installed.js';
import { imagesLacked, installPostRenderer, POST_RENDERER, rendered } from './offline.js';
import { helmOn } from './program.js';
import { isOci, labelOf } from './settings.js';
import { chartArchive, descriptionOf, revealed, type Wanted } from './wanted.js';

/** In memory, and root's alone, as values and logins lie here while Helm runs. */
const WORK = '/run/provision/helm';

const PLUGINS = `${WORK}/plugins`;

const RETRY = { on: /failed calling webhook|connection refused|etcdserver: |: (429|50[0234]) [A-Z]/, seconds: 120 };

/** Defines `helm`, with no settings but ours, and `in_cluster`, which runs it on a release. */
async function helmFunctions(context: ApplyContext, via: Host, namespace: string): Promise<Script> {
  const seconds = context.inventory.get(rolloutTimeout);
  return sh`export HELM_CACHE_HOME=${WORK}/cache HELM_CONFIG_HOME=${WORK} HELM_DATA_HOME=${WORK}/data HELM_DRIVER=secret
    export HELM_PLUGINS=${PLUGINS} HELM_REGISTRY_CONFIG=${WORK}/logins.json KUBECACHEDIR=/var/cache/provision/kubectl
    helm() { command ${await helmOn(context, via)} "$@"; }
    in_cluster() {
      server=https://${ownApiServer}
      helm "$@" --kubeconfig ${ADMIN_CONF} --kube-apiserver "$server" --namespace ${namespace} --wait --timeout ${`${seconds}s`}
    }`;
}

const jobSeconds = (inventory: Inventory): number => 3 * inventory.get(rolloutTimeout) + 600;

/** A login goes into a file, as Helm's flag for it would show in the process list. */
function repositories({ repo }: Wanted, inventory: Inventory): string {
  const login = repo === undefined ? undefined : inventory.get(registrySettings)[new URL(repo).host];
  return JSON.stringify({
    repositories: [{ name: 'repo', url: repo, username: login?.username, password: login?.password.reveal() }],
  });
}

/** Only the download goes through the proxy. */
function pull({ chart, version, plainHttp }: Wanted): Script {
  const options = [...(version ? ['--version', version] : []), ...(plainHttp ? ['--plain-http'] : [])];
  return sh`(
      [ ! -e ${PROXY_ENVIRONMENT} ] || { set -a; . ${PROXY_ENVIRONMENT}; set +a; }
      ${isOci(chart) ? [] : sh`helm repo update`}
      helm pull ${isOci(chart) ? chart : `repo/${chart}`} ${options} --destination ${WORK}/chart
    )`;
}

/**
 * An upgrade deletes what the chart no longer makes, and no plan can tell what that is. It spares an object that has this
 * mark in the cluster. An uninstall, which needs consent, looks for the mark only in the chart.
 */
async function spareData(context: ApplyContext, via: Host, installed: Installed): Promise<void> {
  const holders = dataHoldersOf(installed);
  const live = holders.length > 0 ? await queryApi(context, via, namedObjects(holders)) : [];
  for (const { kind, metadata } of live.filter((one) => one.metadata.annotations?.[KEEP_POLICY] !== 'keep')) {
    const place = metadata.namespace ? ['-n', metadata.namespace] : [];
    await context
      .on(via)
      .run(sh`${kubectl} ${place} annotate --overwrite ${kind} ${metadata.name} ${`${KEEP_POLICY}=keep`}`);
  }
}

export async function upgrade(context: ApplyContext, wanted: Wanted, installed?: Installed): Promise<void> {
  const { inventory } = context;
  const [cluster, bundle] = await Promise.all([requireCluster(context), bundleOf(context)]);
  const { via } = cluster;
  const bundled = wanted.files ? undefined : bundle?.chart(wanted);
  const { run, job, attempt } = context.on(via);
  const put = (name: string, stdin: string | Buffer): Promise<string> =>
    run(sh`umask 077; cat >${`${WORK}/${name}`}`, { stdin });
  // Helm refuses to go on after a revision that never ended. Without its record, it goes on from the one before.
  const forget = sh`${kubectl} -n ${wanted.namespace} delete secret --ignore-not-found ${installed?.secret ?? ''}`;
  // Without --reset-values, a release whose values are all gone would keep the old ones.
  const functions = await helmFunctions(context, via, wanted.namespace);
  const script = (postRender: boolean): Script => sh`# install or upgrade a Helm release
    trap ${`[ $? != 0 ] || rm -rf ${WORK}`} EXIT
    ${functions}
    ${wanted.files || bundled ? [] : pull(wanted)}
    ${postRender ? installPostRenderer(PLUGINS) : []}
    ${installed && /^(pending|uninstalling)/.test(installed.info.status) ? forget : []}
    in_cluster upgrade --install ${wanted.name} ${WORK}/chart/* --values ${WORK}/values.json --reset-values --create-namespace \
      --server-side=true --force-conflicts --hide-notes --labels ${`${RELEASE_LABEL}=true`} --description ${descriptionOf(wanted)} \
      ${postRender ? ['--post-renderer', POST_RENDERER] : []}`;
  // The check could not ask a Helm that this step has only just installed.
  const objects = bundle && (await rendered(context, bundle, cluster, wanted));
  const lacking = bundle ? imagesLacked(bundle, objects, installed) : [];
  if (bundle && lacking.length > 0) throw lackedBy(bundle, lacking);
  if (installed) await spareData(context, via, installed);
  try {
    await run(sh`rm -rf ${WORK}; install -d -m 700 ${WORK} ${WORK}/chart`);
    await put('values.json', JSON.stringify(revealed(wanted)));
    if (wanted.files) await put('chart/chart.tgz', await chartArchive(wanted));
    else if (bundle && bundled) await put('chart/chart.tgz', await bundle.bytes(bundled));
    else if (isOci(wanted.chart)) await put('logins.json', JSON.stringify({ auths: registryAuths(context) }));
    else await put('repositories.yaml', repositories(wanted, inventory));
    // Helm takes it for a fault if a post-renderer prints nothing.
    await job('helm', script(bundle !== undefined && objects?.length !== 0), {
      retry: RETRY,
      timeoutSeconds: jobSeconds(inventory),
      failure: `Helm could not ${installed ? 'upgrade' : 'install'} ${labelOf(wanted)}`,
      hint: `Mend the cause and run again. If its pods only need longer, raise addons.timeout.`,
    });
  } finally {
    await attempt(sh`rm -rf ${WORK}`).catch(() => undefined);
  }
}

export async function uninstall(context: ApplyContext, release: Installed): Promise<void> {
  const { via } = await requireCluster(context);
  const script = sh`# uninstall a Helm release
    ${await helmFunctions(context, via, release.namespace)}
    in_cluster uninstall ${release.name} --ignore-not-found`;
  const failure = `Helm could not uninstall ${labelOf(release)}`;
  await context.on(via).job('helm', script, { timeoutSeconds: jobSeconds(context.inventory), failure });
}
