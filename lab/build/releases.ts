// Programs that Debian lacks. They come from conda-forge where micromamba is installed, or else from their makers.
import { locked } from '../lock.js';
import { hasProgram } from '../machine.js';
import { $, online, say } from '../shell.js';
import { cached } from './cache.js';

const KUBERNETES_PARTS = {
  node: ['kubeadm', 'kubelet', 'kube-proxy'],
  server: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'],
  client: ['kubectl'],
};

const COREDNS = '1.8.4';
const HELM = '4.2.0';
const TRAEFIK = '3.7.1';
const ACTIONLINT = '1.7.12';

function release(
  name: string,
  version: string,
  programs: string[],
  download: (folder: string) => Promise<unknown>,
): Promise<string> {
  return cached(`${name}-${version}`, programs, async (folder) => {
    if (await hasProgram('micromamba')) {
      say(`downloading ${name} ${version} from conda-forge`);
      const options = ['--yes', '--no-deps', '--override-channels', '--channel=conda-forge', `--prefix=${folder}/env`];
      await locked('micromamba', () => $`${online} micromamba create ${options} ${`${name}=${version}`}`);
      await $({ cwd: folder })`cp ${programs.map((program) => `env/bin/${program}`)} . && rm -r env`;
    } else {
      say(`downloading the official release of ${name} ${version}`);
      await download(folder);
    }
    await $({ cwd: folder })`chmod 755 ${programs}`;
  });
}

/** A folder with the programs of one part of a Kubernetes release. */
export function kubernetesPrograms(part: keyof typeof KUBERNETES_PARTS, version: string): Promise<string> {
  const programs = KUBERNETES_PARTS[part];
  const urls = programs.map((program) => `https://dl.k8s.io/release/v${version}/bin/linux/amd64/${program}`);
  return release(
    `kubernetes-${part}`,
    version,
    programs,
    (folder) => $`${online} curl -fsSL --fail-early --retry 3 --output-dir ${folder} --remote-name-all ${urls}`,
  );
}

export function corednsProgram(): Promise<string> {
  const url = `https://github.com/coredns/coredns/releases/download/v${COREDNS}/coredns_${COREDNS}_linux_amd64.tgz`;
  return release('coredns', COREDNS, ['coredns'], (folder) => $`${online} curl -fsSL ${url} | tar -xz -C ${folder}`);
}

export function actionlintProgram(): Promise<string> {
  const url = `https://github.com/rhysd/actionlint/releases/download/v${ACTIONLINT}/actionlint_${ACTIONLINT}_linux_amd64.tar.gz`;
  return release(
    'actionlint',
    ACTIONLINT,
    ['actionlint'],
    (folder) => $`${online} curl -fsSL ${url} | tar -xz -C ${folder}`,
  );
}

export function helmProgram(): Promise<string> {
  const url = `https://get.helm.sh/helm-v${HELM}-linux-amd64.tar.gz`;
  const download = (folder: string): Promise<unknown> =>
    $`${online} curl -fsSL ${url} | tar -xz --strip-components=1 -C ${folder}`;
  return release('kubernetes-helm', HELM, ['helm'], download);
}

export function traefikProgram(): Promise<string> {
  const url = `https://github.com/traefik/traefik/releases/download/v${TRAEFIK}/traefik_v${TRAEFIK}_linux_amd64.tar.gz`;
  return release('traefik', TRAEFIK, ['traefik'], (folder) => $`${online} curl -fsSL ${url} | tar -xz -C ${folder}`);
}
