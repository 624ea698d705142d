import { cniPlaceholder, ownCniConfig } from '../../cluster/cni-configs.js';
import { collect } from '../../cluster/live.js';
import { podNetwork } from '../../cluster/networks/index.js';
import type { CheckContext } from '../../engine/context.js';
import { task, type Resources } from '../../engine/task.js';
import { pathExists } from '../../facts/files.js';
import { membership } from '../../facts/kubeadm.js';
import { unitState } from '../../facts/units.js';
import { isNode } from '../../inventory/model.js';
import { runOnHost } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';

/** Docker cannot start without these, and no other task starts them on every host. */
const DOCKER_NEEDS = ['docker.socket', 'containerd.service'];

const KUBELET_FOLDER = '/var/lib/kubelet';
/** The kubelet would go on using a certificate from the old cluster's CA, and dies of a checkpoint of another policy. */
const KUBELET_STATE = ['pki/kubelet-client-current.pem', 'cpu_manager_state', 'memory_manager_state'];
const BACKUPS = '/var/lib/provision/backups';

export const leftovers = task('leftovers', 'Clear what earlier installations left in the way', async (context) => {
  const { read, host } = context;
  const [own, masked] = await Promise.all([
    read(membership),
    collect(DOCKER_NEEDS, async (unit) => ((await read(unitState(unit))).masked ? [unit] : [])),
  ]);
  const isMember = own.joined || own.controlPlane;
  if (isMember && !host.roles.includes('db2')) return [];
  return [
    masked.length > 0 && runOnHost(`unmask ${masked.join(', ')}`, sh`systemctl unmask -- ${masked}`),
    // An attempt that died is cleared as a whole, just before the next one.
    ...(isNode(host) && !isMember && !own.touched ? await ofEarlierNode(context) : []),
  ];
});

async function ofEarlierNode({ read, inventory }: CheckContext): Promise<Resources> {
  const { links = [], paths = [] } = podNetwork(inventory)?.leftovers ?? {};
  const ifThere = async (name: string, path = name): Promise<string[]> =>
    (await read(pathExists(path))) ? [name] : [];
  const [oldLinks, oldState, ofKubelet] = await Promise.all([
    collect(links, (link) => ifThere(link, `/sys/class/net/${link}`)),
    collect(
      paths.filter((path) => path !== ownCniConfig(inventory)),
      (path) => ifThere(path),
    ),
    collect(KUBELET_STATE, (name) => ifThere(`${KUBELET_FOLDER}/${name.split('/')[0]}`, `${KUBELET_FOLDER}/${name}`)),
  ]);
  return [
    // A bridge that keeps its old subnet fails every new pod.
    ...oldLinks.map((link) => runOnHost(`remove the old link ${link}`, sh`ip link delete ${link}`)),
    oldState.length > 0 && runOnHost(`remove ${oldState.join(', ')}`, sh`rm -rf -- ${oldState}`),
    ofKubelet.length > 0 &&
      runOnHost(
        `move the old ${ofKubelet.join(', ')} to ${BACKUPS}`,
        sh`
          ! systemctl is-active --quiet kubelet || systemctl stop kubelet
          folder="${BACKUPS}/kubelet.$(date +%Y%m%dT%H%M%S)"
          install -d -m 700 ${BACKUPS} "$folder"
          mv -- ${ofKubelet} "$folder"`,
      ),
    cniPlaceholder,
  ];
}
