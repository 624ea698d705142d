import { API_BLOCK } from '../../cluster/api-name.js';
import { hostsEntries } from '../../cluster/hosts-file.js';
import { resetNode } from '../../cluster/kubeadm.js';
import { NETWORK_LEFTOVERS } from '../../cluster/networks/index.js';
import { snapshotFolder } from '../../cluster/settings/backup.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { task, type Change, type Resource } from '../../engine/task.js';
import { pathExists } from '../../facts/files.js';
import { KUBELET_CONFIG, membership, OWNER_FILE } from '../../facts/kubeadm.js';
import { ADMIN_CONF, MANIFESTS } from '../../facts/kubectl.js';
import { linesOf, wordsOf } from '../../facts/text.js';
import { change, withChangeOptions } from '../../resources/compose.js';
import { BACKUPS } from '../../resources/replace-file.js';
import { service } from '../../resources/service.js';
import { lines, sh, type Script } from '../../ssh/script.js';

// The control plane's files are removed before the owner file, so that an interrupted reset never looks like someone
// else's cluster. Without admin.conf, kubeadm does not wait for an API that may be gone.
// etcd writes until its pod is stopped, so its data is removed once more at the end.
const RESET = sh`
  systemctl stop kubelet || true
  systemctl start containerd || true
  data=$(sed -n 's/^ *- --data-dir=//p' ${MANIFESTS}/etcd.yaml 2>/dev/null || true)
  remove_data() { rm -rf -- "\${data:-/var/lib/etcd}/member" /var/lib/etcd/member; }
  remove_data || true
  rm -f ${MANIFESTS}/{etcd,kube-apiserver}.yaml ${ADMIN_CONF}
  ${resetNode}
  remove_data`;

/** The folders that hold snapshots, or what a restore or a new join replaced. They may be all that is left of a cluster. */
function foldersWithCopies(snapshots: string): Fact<string[]> {
  const script = sh`for path in ${snapshots}/*.tar.gz ${BACKUPS}/etcd.2* ${BACKUPS}/kubernetes.2*/pki/ca.key; do [ ! -e "$path" ] || echo "$path"; done`;
  return namedFact('folders with copies of the cluster', script, ({ stdout }) =>
    [...new Set([snapshots, BACKUPS])].filter((folder) => stdout.includes(`${folder}/`)),
  );
}

export const kubeadmReset = task('kubeadm-reset', 'Remove Kubernetes from the host', async (context) => {
  const { read } = context;
  const [own, kept, ...traces] = await Promise.all([
    read(membership),
    read(foldersWithCopies(snapshotFolder(context.inventory))),
    ...[KUBELET_CONFIG, OWNER_FILE].map((path) => read(pathExists(path))),
  ]);
  if (kept.length > 0) {
    context.warn(`the backups in ${kept.join(' and ')} stay, and they hold the cluster's keys or Secrets`);
  }
  const data = own.controlPlane ? "etcd's data, the cluster's keys, " : '';
  return [
    (own.touched || traces.includes(true)) &&
      change({
        summary: `run kubeadm reset, which removes ${data}the pods and the node's credentials`,
        risk: 'remove',
        apply: (host) => host.job('kubeadm-reset', RESET),
      }),
    service({ name: 'kubelet', enabled: false }),
    hostsEntries(API_BLOCK, new Map()),
  ];
});

const LINKS = [...NETWORK_LEFTOVERS.flatMap(({ links }) => links), 'kube-ipvs0'];
const STATE = NETWORK_LEFTOVERS.flatMap(({ paths }) => paths);
const NFT_TABLES = ['kube-proxy', 'kube-network-policies', ...NETWORK_LEFTOVERS.flatMap(({ nftTables }) => nftTables)];
const NFT_TABLE = new RegExp(`^table (ip6?|inet) (${NFT_TABLES.join('|')})$`);
const CHAIN_PREFIXES = ['KUBE-', ...NETWORK_LEFTOVERS.map(({ chainPrefix }) => chainPrefix)];
const OUR_CHAIN = new RegExp(`^(${CHAIN_PREFIXES.join('|')})`);

/**
 * From what `iptables-save` prints, the input for `iptables-restore --noflush` that removes the chains of kube-proxy,
 * the kubelet and the pod network, and the jumps to them. Every other rule stays. Empty if there is nothing to remove.
 */
export function chainRemoval(saved: string): string {
  const tables = [...saved.matchAll(/^\*(\w+)\n(.*?)^COMMIT$/gms)].map(([, table = '', body = '']) => {
    const rows = linesOf(body);
    const chains = rows.flatMap((row) => /^:(\S+)/.exec(row)?.[1] ?? []).filter((chain) => OUR_CHAIN.test(chain));
    if (chains.length === 0) return '';
    const jumps = rows.filter((row) => {
      const words = wordsOf(row.replace(/"(\\.|[^"\\])*"/g, 'comment'));
      const target = words[words.findIndex((word) => word === '-j' || word === '-g') + 1] ?? '';
      return words[0] === '-A' && !OUR_CHAIN.test(words[1] ?? '') && OUR_CHAIN.test(target);
    });
    // Declaring a chain empties it.
    const steps = [
      ...chains.map((chain) => `:${chain} - [0:0]`),
      ...jumps.map((row) => row.replace('-A', '-D')),
      ...chains.map((chain) => `-X ${chain}`),
    ];
    return `*${table}\n${steps.join('\n')}\nCOMMIT\n`;
  });
  return tables.join('');
}

/** A host that lacks the program, or whose kernel lacks what it reads, has no such rules. */
const ifInstalled = (program: string, ...words: string[]): Script =>
  sh`! type -P ${program} >/dev/null || ${program} ${words}`;
const UNSUPPORTED = /not supported|Table does not exist/i;

function chains(program: string): Resource {
  const removal = namedFact(`${program} chains`, ifInstalled(`${program}-save`), ({ stdout }) => chainRemoval(stdout), {
    absent: UNSUPPORTED,
    slow: true,
  });
  return async ({ read }) => {
    const stdin = await read(removal);
    if (!stdin) return [];
    const summary = `remove the ${CHAIN_PREFIXES.join(' and ')} chains from ${program}`;
    return [{ summary, apply: ({ run }) => run(sh`${`${program}-restore`} --noflush`, { stdin }) }];
  };
}

const leftovers: Fact<string[]> = namedFact(
  'pod network leftovers',
  sh`
    for path in ${STATE} ${LINKS.map((link) => `/sys/class/net/${link}`)} /etc/cni/net.d/*.conf*; do [ ! -e "$path" ] || echo "$path"; done
    ${ifInstalled('nft', 'list', 'tables')}`,
  ({ stdout }) => linesOf(stdout),
  { absent: UNSUPPORTED },
);

const linksAndState: Resource = async ({ read, warn }): Promise<Change[]> => {
  const found = await read(leftovers);
  const foreign = found.filter((path) => path.startsWith('/etc/cni/') && !STATE.includes(path));
  if (foreign.length > 0)
    warn(`another pod network's config stays, and would be used by a new cluster: ${foreign.join(', ')}`);
  const links = LINKS.filter((link) => found.includes(`/sys/class/net/${link}`));
  const paths = STATE.filter((path) => found.includes(path));
  const tables = found.filter((line) => NFT_TABLE.test(line));
  const names = [...links, ...paths, ...tables.map((table) => `the nftables ${table}`)];
  const script = lines([
    ...links.map((link) => sh`ip link delete ${link}`),
    ...paths.map((path) => sh`rm -rf ${path}`),
    ...tables.map((table) => sh`nft delete ${wordsOf(table)}`),
  ]);
  return names.length > 0 ? [{ summary: `remove ${names.join(', ')}`, apply: ({ run }) => run(script) }] : [];
};

/** `kubeadm reset` leaves all this, and a bridge that keeps its old subnet breaks the next cluster's pods. */
export const resetNetwork = task('reset-network', 'Remove the pod network', () =>
  [linksAndState, chains('iptables'), chains('ip6tables')].map((resource) =>
    withChangeOptions({ risk: 'remove', affects: ['pod network'] }, resource),
  ),
);
