// The repositories of Docker and Kubernetes. Their packages have upstream's names, relations, conffiles and units.
import { readFileSync } from 'node:fs';
import { cached } from '../build/cache.js';
import { debianFiles, upstreamVersion } from '../build/debian.js';
import { minorOf } from '../build/kubernetes.js';
import { kubernetesPrograms } from '../build/releases.js';
import { runtimeFiles } from '../build/runtime.js';
import { asset } from '../paths.js';
import { $ } from '../shell.js';
import { aptRepository, type Deb, deb } from './deb.js';
import type { AptSystem } from './systems.js';

const UNITS = 'usr/lib/systemd/system';

const shipped = (path: string): string => readFileSync(asset('packages', path), 'utf8');

const programsIn = (target: string, source: string, names: string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [`${target}/${name}`, `${source}/${name}`]));

/** As debhelper has it: an install enables and starts the units, an upgrade restarts them, and a removal stops them. */
function serviceScripts(units: string, setUp = ''): Deb['scripts'] {
  return {
    postinst: `[ "$1" = configure ] || exit 0
${setUp}
for unit in ${units}; do
  if deb-systemd-helper --quiet was-enabled $unit; then deb-systemd-helper enable $unit || true; fi
done
systemctl daemon-reload || true
if [ -n "$2" ]; then action=restart; else action=start; fi
deb-systemd-invoke $action ${units} || true`,
    prerm: `if [ "$1" = remove ]; then deb-systemd-invoke stop ${units} || true; fi`,
    postrm: `if [ "$1" = purge ]; then deb-systemd-helper purge ${units} || true; fi
systemctl daemon-reload || true`,
  };
}

export async function dockerAptRepository({ id, version, codename, base }: AptSystem): Promise<string> {
  const tree = await runtimeFiles('trixie');
  const [containerd, docker, patched, runcTree] = await Promise.all([
    upstreamVersion(tree, 'containerd'),
    upstreamVersion(tree, 'docker.io'),
    // Debian changes the default folder of CNI plugins. Upstream's name has the same length, so it can be put back.
    cached(
      'containerd',
      tree,
      (folder) => $`LC_ALL=C sed s,/usr/lib/cni,/opt/cni/bin,g ${tree}/usr/bin/containerd >${folder}/containerd`,
    ),
    // Of these programs, only runc needs a later C library than Debian 12 has.
    base === 'trixie' ? tree : debianFiles(['runc'], base),
  ]);
  const revision = `1~${id}.${version}~${codename}`;
  const Conflicts = 'docker (<< 1.5~), docker-engine, docker.io';
  const release = { Origin: 'Docker', Label: 'Docker CE' };
  return aptRepository(`docker-${codename}`, { suite: codename, components: ['stable'], release }, [
    deb({
      name: 'containerd.io',
      version: `${containerd}-${revision}`,
      fields: {
        Depends: 'libc6 (>= 2.34), libseccomp2 (>= 2.5.0)',
        Provides: 'containerd, runc',
        Conflicts: 'containerd, runc',
        Replaces: 'containerd, runc',
      },
      programs: {
        ...programsIn('usr/bin', `${tree}/usr/bin`, ['containerd-shim-runc-v2', 'ctr']),
        'usr/bin/containerd': `${patched}/containerd`,
        'usr/bin/runc': `${runcTree}/usr/sbin/runc`,
      },
      files: {
        'etc/containerd/config.toml': shipped('containerd/config.toml'),
        [`${UNITS}/containerd.service`]: shipped('containerd/containerd.service'),
      },
      scripts: serviceScripts('containerd.service'),
    }),
    deb({
      name: 'docker-ce',
      version: `5:${docker}-${revision}`,
      fields: {
        'Pre-Depends': 'init-system-helpers (>= 1.54~)',
        Depends: 'containerd.io (>= 1.6.24), docker-ce-cli, iptables, nftables, libc6 (>= 2.34), libsystemd0',
        Recommends: 'apparmor, ca-certificates, docker-ce-rootless-extras, git, pigz, procps, xz-utils',
        Conflicts,
        Replaces: 'docker-engine',
      },
      programs: {
        ...programsIn('usr/bin', `${tree}/usr/sbin`, ['dockerd', 'docker-proxy']),
        'usr/libexec/docker/docker-init': `${tree}/usr/bin/tini-static`,
      },
      files: {
        'etc/default/docker': '# systemd does not read this file.\n',
        [`${UNITS}/docker.service`]: shipped('docker/docker.service'),
        [`${UNITS}/docker.socket`]: shipped('docker/docker.socket'),
      },
      scripts: serviceScripts('docker.service docker.socket', 'groupadd --system --force docker\nmkdir -p /etc/docker'),
    }),
    deb({
      name: 'docker-ce-cli',
      version: `5:${docker}-${revision}`,
      fields: {
        Depends: 'libc6 (>= 2.34)',
        Recommends: 'docker-buildx-plugin, docker-compose-plugin',
        Conflicts,
        Breaks: 'docker-ce (<< 5:0)',
        Replaces: 'docker-ce (<< 5:0)',
      },
      programs: programsIn('usr/bin', `${tree}/usr/bin`, ['docker']),
    }),
  ]);
}

export async function kubernetesAptRepository(kubernetes: string): Promise<string> {
  const [node, client, cni] = await Promise.all([
    kubernetesPrograms('node', kubernetes),
    kubernetesPrograms('client', kubernetes),
    debianFiles(['containernetworking-plugins']),
  ]);
  const [version, minor] = [`${kubernetes}-1.1`, minorOf(kubernetes)];
  const project = `isv:kubernetes:core:stable:v${minor}`;
  const release = {
    Archive: 'deb',
    Codename: 'deb',
    Origin: `obs://build.opensuse.org/${project}/deb`,
    Label: project,
  };
  const dropIn = shipped('kubernetes/10-kubeadm.conf').replace('/etc/sysconfig/', '/etc/default/');
  return aptRepository(`kubernetes-${kubernetes}`, { suite: '/', release }, [
    deb({
      name: 'kubelet',
      version,
      fields: { Depends: 'iptables (>= 1.4.21), kubernetes-cni (>= 1.2.0), mount, util-linux, libc6' },
      programs: programsIn('usr/bin', node, ['kubelet']),
      files: {
        'etc/default/kubelet': 'KUBELET_EXTRA_ARGS=\n',
        'etc/kubernetes/manifests/.kubelet-keep': '',
        'var/lib/kubelet/.kubelet-keep': '',
        [`${UNITS}/kubelet.service`]: shipped('kubernetes/kubelet.service'),
      },
      conffiles: ['etc/default/kubelet'],
      // Upstream uses systemd's RPM macros here too, so the kubelet is enabled, but neither started nor restarted.
      scripts: {
        postinst: 'if [ "$1" = configure ] && [ -z "$2" ]; then systemctl preset kubelet.service || true; fi',
        prerm: 'if [ "$1" = remove ]; then systemctl disable --now kubelet.service || true; fi',
      },
    }),
    deb({
      name: 'kubeadm',
      version,
      fields: { Depends: 'cri-tools (>= 1.30.0)' },
      programs: programsIn('usr/bin', node, ['kubeadm']),
      files: { [`${UNITS}/kubelet.service.d/10-kubeadm.conf`]: dropIn },
    }),
    deb({ name: 'kubectl', version, programs: programsIn('usr/bin', client, ['kubectl']) }),
    deb({
      name: 'kubernetes-cni',
      version: '1.7.1-1.1',
      programs: programsIn('opt/cni/bin', `${cni}/usr/lib/cni`, ['bridge', 'host-local', 'loopback', 'portmap', 'ptp']),
      files: { 'etc/cni/net.d/.kubernetes-cni-keep': '' },
      conffiles: [],
    }),
    deb({ name: 'cri-tools', version: `${minor}.0-1.1`, fields: { Description: 'Stand-in without crictl' } }),
  ]);
}
