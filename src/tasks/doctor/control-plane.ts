// The static pods are looked at on their host, so that neither the API nor containerd has to work.
import {
  causesAnywhere,
  causesOn,
  hostCommand,
  provisionCommand,
  type Finding,
  type HostExamination,
} from '../../cluster/diagnosis.js';
import { collect, controlPlanes } from '../../cluster/live.js';
import { flagValues, manifestPath, STATIC_PODS, staticPods, type StaticPod } from '../../cluster/static-pods.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { failureOf } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { fromYaml } from '../../facts/documents.js';
import { fileText } from '../../facts/files.js';
import { membership } from '../../facts/kubeadm.js';
import { ADMIN_CONF } from '../../facts/kubectl.js';
import { linesOf } from '../../facts/text.js';
import { valueAt } from '../../inventory/data.js';
import { sh, type Script } from '../../ssh/script.js';
import { complaintsIn, complaintsOf, podLog } from './logs.js';
import { restart, silenceOf, type Cure } from './services.js';

type Context = FleetReader & HostReader;
type Fault = Pick<Finding, 'summary' | 'evidence' | 'advice' | 'command'>;

const BAD_SETTING = /\bflag\b|--[a-z]|invalid|no such file|Could not process manifest|ImagePull/i;

const KUBELET_VERDICT = /Error syncing pod|Could not process manifest/;

interface Container {
  readonly ports?: readonly { readonly name?: string; readonly containerPort: number }[];
  readonly livenessProbe?: {
    readonly httpGet?: {
      readonly scheme?: string;
      readonly host?: string;
      readonly port: number | string;
      readonly path?: string;
    };
  };
}

/** The URL by which the kubelet judges the pod. */
function probeUrl({ ports, livenessProbe }: Container): string | undefined {
  if (!livenessProbe?.httpGet) return undefined;
  const { scheme = 'http', host = '127.0.0.1', port, path = '/' } = livenessProbe.httpGet;
  const number = ports?.find(({ name }) => name === port)?.containerPort ?? port;
  return `${scheme.toLowerCase()}://${host}:${number}${path}`;
}

/** Any answer will do, as a probe may need a login. etcd's and the API's health have examinations of their own. */
function silence(pod: StaticPod, url: string): Fact<string | undefined> {
  return silenceOf(pod, sh`curl -ksS -m 8 --noproxy '*' -o /dev/null ${url}`);
}

function lastWords(pod: StaticPod): Fact<string[]> {
  // A program that refuses a flag prints its whole usage, before or after the error.
  const parse = ({ stdout }: { stdout: string }): string[] => {
    const fatal = linesOf(stdout).find((line) => /^(Error: |flag provided but|invalid value)/.test(line));
    return fatal ? [fatal] : complaintsIn(stdout, 3);
  };
  return namedFact(`last words of ${pod}`, podLog(sh`kube-system_${pod}-*/${pod}`, 600), parse, { codes: 'any' });
}

/** It lies outside the folder of the manifests, where the kubelet would run it. */
function copyOf(pod: StaticPod): string {
  return `/etc/kubernetes/${pod}.yaml.bak`;
}

function rewrite(pod: StaticPod, state: 'missing' | 'wrong'): Script {
  const kubectl = sh`kubectl --kubeconfig ${ADMIN_CONF}`;
  const config = '/run/kubeadm-cluster.yaml';
  const keepCopy = state === 'wrong' ? sh`cp ${manifestPath(pod)} ${copyOf(pod)} || exit; ` : [];
  return sh`umask 077; ${keepCopy}${kubectl} -n kube-system get configmap kubeadm-config -o "jsonpath={.data.ClusterConfiguration}" >${config} && kubeadm init phase control-plane ${pod.replace('kube-', '')} --config ${config} && rm ${config}`;
}

function manifestCure({ host, inventory }: Context, pod: StaticPod, state: 'missing' | 'wrong'): Cure {
  const path = manifestPath(pod);
  const setting = 'If the cause is a setting in kubernetes.kubeadm, correct the inventory and run `provision up`';
  if (pod === 'kube-scheduler' || pod === 'kube-controller-manager') {
    const advice = `The command has kubeadm write ${path} anew from the cluster's settings.`;
    return {
      advice: state === 'missing' ? advice : `${advice} It keeps the old file as ${copyOf(pod)}. ${setting} instead.`,
      command: hostCommand(inventory, host.name, rewrite(pod, state)),
    };
  }
  if (state === 'missing') {
    return {
      advice: `Put ${path} back. If there is no copy, \`provision restore\` rebuilds the control plane from a backup.`,
    };
  }
  return {
    advice: `Mend what the message names. ${setting}. If it is an edit by hand, undo it in ${path}. The kubelet then starts the pod.`,
    command: provisionCommand(inventory, 'up', '--allow', 'restart'),
  };
}

async function faultOf(context: Context, pod: StaticPod): Promise<Fault | undefined> {
  const { read, host, inventory } = context;
  const path = manifestPath(pod);
  const [text, pods] = await Promise.all([read(fileText(path)), read(staticPods)]);
  if (text === undefined) {
    const usesOwnEtcd = flagValues(pods['kube-apiserver'], 'etcd-servers').some((url) => url.includes('//127.0.0.1:'));
    if (pod === 'etcd' && !usesOwnEtcd) return undefined;
    return {
      summary: `${pod} has no manifest`,
      evidence: [`there is no ${path}`],
      ...manifestCure(context, pod, 'missing'),
    };
  }
  let container: Container | undefined;
  try {
    container = valueAt(fromYaml(path, text), ['spec', 'containers', 0]) as Container | undefined;
    if (!container) throw new Error(`${path} describes no container`);
  } catch (error) {
    const evidence = [failureOf(error).message];
    return { summary: `the manifest of ${pod} is broken`, evidence, ...manifestCure(context, pod, 'wrong') };
  }

  const url = probeUrl(container);
  const problem = url && (await read(silence(pod, url)));
  if (!problem) return undefined;
  if (/timed out/i.test(problem)) {
    // The kernel keeps 15 characters of a program's name. A user's pod of that name is not on the host's network.
    const command = hostCommand(inventory, host.name, sh`pkill -KILL --ns 1 --nslist net -x ${pod.slice(0, 15)}`);
    const advice = 'If the host is not just overloaded, end the process. The kubelet starts it again.';
    return { summary: `${pod} does not answer`, evidence: [`${url}: ${problem}`], advice, command };
  }
  const [own, kubelet] = await Promise.all([read(lastWords(pod)), read(complaintsOf('kubelet.service', pod))]);
  const evidence = [`${url}: ${problem}`, ...own, ...kubelet.filter((line) => KUBELET_VERDICT.test(line)).slice(-1)];
  const retry = {
    advice:
      'If it has just been started, give it a minute. Otherwise mend what the message names. A restarted kubelet tries it again at once.',
    command: hostCommand(inventory, host.name, restart('kubelet')),
  };
  const isMisconfigured = evidence.some((line) => BAD_SETTING.test(line));
  return {
    summary: `${pod} is not running`,
    evidence,
    ...(isMisconfigured ? manifestCure(context, pod, 'wrong') : retry),
  };
}

const CAUSES_ON_HOST = ['host', 'disk', 'clock', 'containerd', 'certificate', 'kubelet'] as const;

async function podFindings(context: Context): Promise<Finding[]> {
  const { host } = context;
  const faults = await collect(STATIC_PODS, async (pod) => {
    const fault = await faultOf(context, pod);
    return fault ? [{ pod, fault }] : [];
  });
  const apiIsDown = faults.some(({ pod }) => pod === 'kube-apiserver');
  return faults.map(({ pod, fault }) => {
    const needsEtcd = pod === 'etcd' ? [] : causesAnywhere('etcd');
    const needsApi =
      apiIsDown && pod !== 'etcd' && pod !== 'kube-apiserver' ? causesOn(host.name, 'control-plane') : [];
    const follows = [...causesOn(host.name, ...CAUSES_ON_HOST), ...needsEtcd, ...needsApi];
    // Nothing else removes or garbles a manifest, but a restore takes the API server's away from a host that it left behind.
    const standsAlone = fault.summary.includes('manifest');
    const causes = standsAlone ? (pod === 'kube-apiserver' ? needsEtcd : []) : follows;
    return { area: pod === 'etcd' ? pod : 'control-plane', host: host.name, ...fault, follows: causes };
  });
}

export const controlPlanePods: HostExamination = {
  subject: 'the control-plane pods',
  on: ({ roles }) => roles.includes('control-plane'),
  async examine(context) {
    const [own] = await Promise.all([context.read(membership), context.read(staticPods)]);
    return own.controlPlane && !own.unfinishedInit ? podFindings(context) : [];
  },
};

export const apiServer: HostExamination = {
  subject: 'the API',
  on: controlPlanePods.on,
  async examine(context) {
    const { host, read } = context;
    const own = (await controlPlanes(context)).find((plane) => plane.host.name === host.name);
    if (own?.problem === undefined || !own.membership?.controlPlane) return [];
    const itsPod = (await faultOf(context, 'kube-apiserver')) ? causesOn(host.name, 'control-plane') : [];
    const follows = [...causesOn(host.name, ...CAUSES_ON_HOST), ...itsPod, ...causesAnywhere('etcd')];
    const finding = { area: 'control-plane', host: host.name, summary: 'the API cannot be used', follows } as const;
    if (/admin\.conf|Unauthorized|must be logged in|provide credentials/.test(own.problem)) {
      const advice = `${ADMIN_CONF} is missing or not accepted. \`kubeadm init phase kubeconfig admin\` writes a new one, once the old one is moved away.`;
      return [{ ...finding, evidence: [own.problem], advice }];
    }
    return [
      {
        ...finding,
        evidence: [own.problem, ...(await read(lastWords('kube-apiserver')))],
        advice: 'If the API server has just started, give it a minute. Otherwise mend what its log names.',
      },
    ];
  },
};
