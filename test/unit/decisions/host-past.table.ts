// What earlier installations, hardening guides and the owner have left on a host.
import { prints } from '../../support/fake-host.js';
import { controlPlane, db2Host, decisionsOf, kernel, newHost, newWorker, os, worker } from './table.js';

const withFile = (path: string, text = '') => ({ files: { [path]: text } });
const dropIn = (unit: string, text: string, name = '20-old.conf') =>
  withFile(`/etc/systemd/system/${unit}.service.d/${name}`, `[Service]\n${text}\n`);
const mounted = (path: string, more: object) => ({
  [`mount of ${path}`]: { target: path, type: 'xfs', options: ['rw'], freePercent: 80, ...more },
});
const dnfSays = (text: string) => ({ facts: { 'trial install': prints(text) } });
const locks = (list: string, enabled = 1) => ({
  files: {
    '/etc/dnf/plugins/versionlock.conf': `[main]\nenabled = ${enabled}\n`,
    '/etc/dnf/plugins/versionlock.list': list,
  },
});
const PODMAN = withFile('/etc/cni/net.d/87-podman-bridge.conflist');
const NO_OVERLAY = withFile('/etc/modprobe.d/cis.conf', 'install overlay /bin/false\n');
const FUTURE = withFile('/etc/crypto-policies/state/current', 'FUTURE\n');
const FAPOLICYD = { units: { 'fapolicyd.service': 'running' as const } };
const DEAD =
  "Curl error (6): Couldn't resolve host name for http://old/\nError: Failed to download metadata for repo 'old': x";
const EL10 = { ...os('rocky', 10), 'netfilter modules': false };

const APPARMOR_4 = { '/sys/module/apparmor/parameters/enabled': 'Y\n', '/etc/apparmor.d/runc': '' };

decisionsOf('preflight', {
  "accepts podman's network": { hosts: newHost(PODMAN) },
  "refuses it where the user's own network would come too late": {
    hosts: newHost(PODMAN),
    inventory: { addons: { flannel: false } },
    refuses: 'would give pods the network of /etc/cni/net.d/87-podman-bridge.conflist',
  },
  "refuses a CNI config that sorts before Flannel's": {
    hosts: newWorker(withFile('/etc/cni/net.d/00-multus.conf')),
    refuses: 'rename it to sort after /etc/cni/net.d/10-flannel.conflist',
  },
  "accepts lost+found in etcd's folder": { hosts: newHost(withFile('/var/lib/etcd/lost+found')) },
  'refuses anything else there': {
    hosts: newHost(withFile('/var/lib/etcd/default.etcd/member')),
    refuses: '/var/lib/etcd holds default.etcd',
  },
  "lets a worker keep etcd's folder": { hosts: newWorker(withFile('/var/lib/etcd/default.etcd')) },
  "refuses an earlier control plane's manifest": {
    hosts: newHost(withFile('/etc/kubernetes/manifests/kube-scheduler.yaml')),
    refuses: 'an earlier control plane left',
  },
  'refuses a host without a tool that kubeadm looks for': {
    hosts: newHost({ facts: { 'missing tools': ['losetup'] } }),
    refuses: 'kubeadm needs losetup',
  },
  'refuses a kernel without the memory controller': {
    hosts: newHost({ facts: { 'cgroup controllers': ['cpu', 'cpuset', 'pids'] } }),
    refuses: 'the cgroup controller memory',
  },

  'refuses programs that come before the packaged ones': {
    hosts: newWorker({ files: { '/usr/local/bin/kubeadm': '', '/usr/local/sbin/runc': '' } }),
    refuses: '/usr/local/bin/kubeadm, /usr/local/sbin/runc would be run in place of',
  },
  'only warns a member of them': {
    hosts: worker(withFile('/usr/local/bin/kubeadm')),
    warns: ['/usr/local/bin/kubeadm'],
  },
  'lets a Db2 host keep an old kubeadm': { hosts: db2Host(withFile('/usr/local/bin/kubeadm')) },
  "accepts the administrator's kubectl within one minor": {
    hosts: newHost({ ...withFile('/usr/local/bin/kubectl'), facts: { 'version of /usr/local/bin/kubectl': 35 } }),
  },
  'refuses an older one': {
    hosts: newHost({ ...withFile('/usr/local/bin/kubectl'), facts: { 'version of /usr/local/bin/kubectl': 21 } }),
    refuses: '/usr/local/bin/kubectl would be run',
  },

  'refuses k3s': { hosts: newWorker({ units: { 'k3s-agent.service': 'running' } }), refuses: 'k3s-agent.service runs' },
  'accepts k3s once it is disabled': { hosts: newWorker({ units: { 'k3s-agent.service': 'stopped' } }) },
  "refuses a unit that starts a tarball's containerd": {
    hosts: newHost(withFile('/etc/systemd/system/containerd.service', '[Service]\nExecStart=/opt/bin/containerd\n')),
    refuses: 'starts /opt/bin/containerd in place of /usr/bin/containerd',
  },
  'refuses an option that Docker has dropped': {
    hosts: db2Host(dropIn('docker', 'ExecStart=\nExecStart=/usr/bin/dockerd \\\n --graph /data')),
    refuses: '20-old.conf starts dockerd with --graph',
  },
  'accepts drop-ins that only tune': {
    hosts: newHost({
      files: {
        ...dropIn('containerd', 'LimitNOFILE=65536\n# ExecStart=/opt/containerd').files,
        ...dropIn('kubelet', 'ExecStartPre=/bin/mkdir --parents /srv/pods').files,
        '/etc/sysconfig/kubelet': 'KUBELET_EXTRA_ARGS=--max-pods=200 --node-ip=192.0.2.1\n',
      },
    }),
  },
  "refuses an old kubelet's flags": {
    hosts: newHost(
      withFile('/etc/sysconfig/kubelet', 'KUBELET_EXTRA_ARGS="--network-plugin=cni --node-ip=192.0.2.77"'),
    ),
    refuses: '/etc/sysconfig/kubelet gives the kubelet --network-plugin --node-ip=192.0.2.77',
  },
  "refuses an old copy of kubeadm's drop-in": {
    hosts: newHost(
      dropIn('kubelet', 'ExecStart=\nExecStart=/usr/bin/kubelet $KUBELET_NETWORK_ARGS', '10-kubeadm.conf'),
    ),
    refuses: "would start the kubelet in another way than kubeadm's",
  },
  "lets a member keep its kubelet's flags": {
    hosts: worker(dropIn('kubelet', 'Environment=KUBELET_EXTRA_ARGS=--odd')),
  },
  'refuses a proxy that is gone, without its password': {
    hosts: newHost({
      ...dropIn('containerd', 'Environment="HTTPS_PROXY=http://me:hunter2@old:3128"'),
      facts: { 'whether the server old:3128 answers': false },
    }),
    refuses: /20-old.conf gives containerd the proxy old:3128, which does not answer/,
  },
  'accepts one that answers': {
    hosts: newHost({
      ...dropIn('containerd', 'Environment=https_proxy=old:3128'),
      facts: { 'whether the server old:3128 answers': true },
    }),
  },
  'refuses a proxy between the kubelet and the API': {
    hosts: newHost(dropIn('kubelet', 'Environment="HTTPS_PROXY=http://old:3128" "NO_PROXY=192.0.2.0/24"')),
    refuses: 'add api.lab.internal to NO_PROXY',
  },
  'accepts it if the API is exempt': {
    hosts: newWorker(dropIn('kubelet', 'Environment="HTTPS_PROXY=http://old:3128" "NO_PROXY=.internal"')),
  },
  'refuses packet filter rules that only the next boot would load': {
    hosts: newHost({
      ...withFile('/etc/sysconfig/iptables', '-A INPUT -j REJECT\n'),
      units: { 'iptables.service': { exists: true, masked: false, active: false, atBoot: 'enabled' } },
    }),
    refuses: 'the next boot loads its rules from /etc/sysconfig/iptables',
  },

  'refuses noexec under the CNI programs': {
    hosts: newHost({ facts: mounted('/opt/cni/bin', { target: '/opt', options: ['rw', 'noexec'] }) }),
    refuses: '/opt is mounted noexec',
  },
  'refuses noexec that comes with the next boot': {
    hosts: newHost({
      ...withFile('/etc/fstab', '/dev/sdb /opt xfs noexec 0 0\n'),
      facts: mounted('/opt/cni/bin', { target: '/opt' }),
    }),
    refuses: '/opt will at the next boot be mounted noexec',
  },
  'refuses XFS without file types': {
    hosts: newHost({ facts: { 'XFS features of /': true } }),
    refuses: 'XFS with ftype=0',
  },
  'refuses a disk on which the kubelet would evict at once': {
    hosts: newHost({ facts: mounted('/var/lib/kubelet', { freePercent: 9.5 }) }),
    refuses: 'only 9% of the disk of /var/lib/kubelet is free',
  },
  "accepts that disk under the inventory's own limits": {
    hosts: newHost({ facts: mounted('/var/lib/kubelet', { freePercent: 9.5 }) }),
    inventory: { kubernetes: { kubelet: { evictionHard: { 'nodefs.available': '5Gi' } } } },
  },

  'names the file that forbids overlay, on a Db2 host too': {
    hosts: db2Host(NO_OVERLAY),
    refuses: '/etc/modprobe.d/cis.conf forbids the kernel module overlay',
  },
  "accepts CIS's other modules, and its old misspelling": {
    hosts: newHost(
      withFile(
        '/etc/modprobe.d/cis.conf',
        'install overlayfs /bin/false\nblacklist sctp\n#install overlay /bin/true\n',
      ),
    ),
  },
  'warns a member that its next boot will lack it': {
    hosts: worker(NO_OVERLAY),
    warns: ['forbids the kernel module overlay'],
  },
  'refuses fapolicyd': { hosts: newHost(FAPOLICYD), refuses: 'fapolicyd enforces' },
  'accepts a permissive fapolicyd': {
    hosts: newHost({ ...FAPOLICYD, ...withFile('/etc/fapolicyd/fapolicyd.conf', 'permissive = 1\n') }),
  },
  "trusts the owner's fapolicyd rules": {
    hosts: newHost({
      ...FAPOLICYD,
      ...withFile('/etc/fapolicyd/rules.d/30-k8s.rules', 'allow perm=any all : dir=/opt/cni/\n'),
    }),
    warns: ['cannot tell whether they are enough'],
  },
  'refuses the FUTURE crypto policy': {
    hosts: newHost(FUTURE),
    refuses: /FUTURE.*package mirrors[^]*FUTURE.*encryptionAlgorithm/,
  },
  'accepts it with own mirrors and longer keys': {
    hosts: newHost(FUTURE),
    inventory: {
      mirrors: { rpm: { docker: 'https://192.0.2.9', kubernetes: 'https://192.0.2.9' } },
      kubernetes: { kubeadm: { encryptionAlgorithm: 'RSA-3072' } },
    },
    warns: ['the mirrors need stronger ones'],
  },

  "refuses dnf's exclude": {
    hosts: newHost(withFile('/etc/dnf/dnf.conf', '[main]\nexclude=kernel* kube*\n')),
    refuses: 'exclude= in /etc/dnf/dnf.conf hides kubelet, kubeadm, kubectl, kubernetes-cni',
  },
  'accepts an exclude of other packages': {
    hosts: newHost(withFile('/etc/dnf/dnf.conf', '[main]\nexclude=kernel*\n')),
  },
  'refuses a lock on another version': {
    hosts: newHost(locks('kubelet-0:1.28.2-0.*\n')),
    refuses: 'locks kubelet at 1.28.2, and 1.36 is due',
  },
  'accepts a lock that is switched off': { hosts: newHost(locks('kubelet-0:1.28.2-0.*\n', 0)) },
  'accepts a lock on the version that a member has': { hosts: controlPlane(locks('kubelet-0:1.34.3-1.*\n')) },
  'refuses an upgrade that this lock would stop halfway': {
    hosts: controlPlane(locks('kubelet-0:1.34.3-1.*\n')),
    inventory: { kubernetes: { version: '1.35' } },
    refuses: 'locks kubelet at 1.34.3, and 1.35 is due',
  },
  "refuses someone else's dead repository": {
    hosts: newHost({ ...withFile('/etc/yum.repos.d/vendor.repo', '[old]\nbaseurl=http://old/\n'), ...dnfSays(DEAD) }),
    refuses: 'the repository old in /etc/yum.repos.d/vendor.repo does not answer (Curl error (6)',
  },
  'leaves out of the trial a dead repository that `up` mends': {
    hosts: newHost({
      ...withFile(
        '/etc/yum.repos.d/google.repo',
        '[old]\nbaseurl=https://packages.cloud.google.com/yum/repos/kubernetes-el7\n',
      ),
      facts: { 'trial install': ({ script }) => prints(script.source.includes('--disablerepo=old') ? '' : DEAD) },
    }),
  },
  'accepts a dead repository that dnf skips': {
    hosts: newHost(dnfSays(`${DEAD}\nIgnoring repositories: old\nOperation aborted.`)),
  },
  'leaves the repositories untried until the proxy is set up': {
    hosts: newHost(dnfSays(DEAD)),
    inventory: { proxy: { url: 'http://192.0.2.9:3128' } },
  },
  'tells RHEL without a subscription what it lacks': {
    hosts: newHost({
      facts: { ...os('rhel', 9), ...dnfSays('Error: There are no enabled repositories in "/etc/yum.repos.d".').facts },
    }),
    refuses: 'register the host with subscription-manager',
  },
  "refuses EL10 if no repository has the running kernel's modules": {
    hosts: newHost({
      facts: { ...EL10, ...dnfSays('No match for argument: kernel-modules-extra-5.14.0-500.el9.x86_64').facts },
    }),
    refuses: 'for the running kernel; set os.update to true',
  },
  'refuses a containerd that is too old for the kubelet': {
    hosts: newHost({ packages: { 'containerd.io': '1.4.3' } }),
    inventory: { kubernetes: { version: '1.34' } },
    refuses: 'its containerd 1.4.3 is too old',
  },
  'refuses a containerd that could not stop containers under AppArmor 4': {
    hosts: newHost({ packages: { 'containerd.io': '1.7.12' }, files: APPARMOR_4 }),
    inventory: { kubernetes: { version: '1.34' } },
    refuses: 'set runtime.containerdVersion to 1.7.16 or later',
  },
  'takes a pin of a minor for its newest patch, which AppArmor 4 does not hinder': {
    hosts: newHost({ files: APPARMOR_4 }),
    inventory: { kubernetes: { version: '1.34' }, runtime: { containerdVersion: '1.7' } },
  },
});

decisionsOf('kubeadm-init', {
  "waives kubeadm's check of a folder that holds only lost+found": {
    hosts: newHost(withFile('/var/lib/etcd/lost+found')),
    plans: [/^run kubeadm init/],
    diff: ['DirAvailable--var-lib-etcd'],
  },
});

decisionsOf('leftovers', {
  'has nothing to do on a fresh host': { hosts: newHost() },
  "holds Flannel's place ahead of podman's network, which stays": {
    hosts: newHost(PODMAN),
    plans: ['create /etc/cni/net.d/10-flannel.conflist'],
  },
  "clears an earlier node's links and its kubelet's state": {
    hosts: newWorker({
      files: {
        '/sys/class/net/cni0': '',
        '/run/flannel/subnet.env': '',
        '/var/lib/kubelet/pki/kubelet-client-current.pem': '',
      },
    }),
    plans: ['remove the old link cni0', 'remove /run/flannel', /^move the old \/var\/lib\/kubelet\/pki to/],
  },
  "leaves a member's alone": { hosts: worker({ files: { '/sys/class/net/cni0': '', ...PODMAN.files } }) },
  "unmasks Docker's socket": {
    hosts: db2Host({ units: { 'docker.socket': { exists: true, masked: true, active: false, atBoot: 'disabled' } } }),
    plans: ['unmask docker.socket'],
  },
});

decisionsOf('forwarding', {
  'has nothing to do without hardening': { hosts: newHost() },
  'keeps new links forwarding against a CIS file': {
    hosts: newHost({
      ...withFile('/etc/sysctl.d/net_ipv4_conf_default_forwarding.conf', 'net.ipv4.conf.default.forwarding=0\n'),
      sysctls: { 'net.ipv4.conf.default.forwarding': '0' },
    }),
    plans: [
      /^create .*provision-forwarding.conf/,
      /net_ipv4_conf_default_forwarding.conf/,
      /^set net.ipv4.conf.default.forwarding to 1/,
    ],
  },
  'takes the line out on a Db2 host, and leaves turning it on to Docker': {
    hosts: db2Host(withFile('/etc/sysctl.d/60-cis.conf', 'net.ipv4.ip_forward = 0\n')),
    plans: [/60-cis.conf/],
  },
  'turns it back on under a Docker that runs': {
    hosts: db2Host({ units: { 'docker.service': 'running' } }),
    plans: [/^set net.ipv4.ip_forward to 1/],
  },
});

decisionsOf('extra-modules', {
  "installs both of UEK's packages": {
    hosts: newHost({ facts: { ...EL10, ...os('ol', 10), ...kernel({ release: '6.12.0-1.el10uek.x86_64' }) } }),
    plans: [/^install kernel-uek-modules-extra-6.12\S+, kernel-uek-modules-extra-netfilter-6.12/],
  },
});

decisionsOf('reboot', {
  'refuses to switch CentOS 7 to cgroup v2': {
    hosts: newHost({
      facts: { ...os('centos', 7), ...kernel({ release: '3.10.0-1160.el7.x86_64' }), 'cgroup version': 1 },
    }),
    inventory: { os: { cgroups: 'v2' } },
    refuses: 'too old for cgroup v2',
  },
});
