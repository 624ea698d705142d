import { API_PORT } from '../../cluster/settings/endpoint.js';
import { manifestPath } from '../../cluster/static-pods.js';
import { task, type Resources } from '../../engine/task.js';
import { curlEtcd, ETCD_MANIFEST, etcdFlag, FENCED_MANIFEST } from '../../facts/etcd.js';
import { ADMIN_CONF } from '../../facts/kubectl.js';
import { hostsWithRole } from '../../inventory/model.js';
import { thenRun } from '../../resources/compose.js';
import { file, MANAGED_NOTE } from '../../resources/file.js';
import { service } from '../../resources/service.js';
import { renderTemplate } from '../../resources/template.js';
import { sh } from '../../ssh/script.js';
import { curlApi } from './keepalived.js';

export const GUARD_UNIT = 'provision-split-guard';
const SCRIPT_PATH = '/etc/provision/split-guard.sh';
const UNIT_PATH = `/etc/systemd/system/${GUARD_UNIT}.service`;
const API_MANIFEST = manifestPath('kube-apiserver');
/** Far less than a restore adds to the revision. */
const MARGIN = 10_000;

/**
 * Within one cluster, a read that etcd's majority confirms never has a lower revision than an earlier read. A restore
 * raises the revision, so an API server that has the cluster's CA and stays ahead holds the restored cluster.
 * The API's port is asked, as the others' firewalls close etcd's ports to a host that has left the inventory.
 */
const WATCH = sh`
own_revision() {
  ${curlEtcd} --data '{"key":"AA=="}' https://127.0.0.1:2379/v3/kv/range 2>/dev/null |
    sed -n 's/.*"revision": *"\([0-9]*\)".*/\1/p' | grep .
}
revision_at() {
  ${curlApi} --connect-timeout 1 --max-time 4 "https://$1/api/v1/nodes?fieldSelector=metadata.name%3D-" |
    sed -n 's/.*"resourceVersion": *"\([0-9]*\)".*/\1/p' | grep .
}
other_servers() {
  local peer
  peer=${etcdFlag('initial-advertise-peer-urls')}
  ${curlEtcd} "\${peer%%,*}/members" | grep -o 'https://[^"]*:2380' | grep -vxF "\${peer%%,*}" |
    sed ${`s|https://||; s|2380$|${API_PORT}|`}
  sed -n 's|^ *server: https://||p' ${ADMIN_CONF}
}
while true; do
  if [ ! -e ${API_MANIFEST} ] || [ ! -e ${ETCD_MANIFEST} ]; then sleep 5; continue; fi
  # etcd has its quorum some seconds before the API server is ready, so that moment is watched closely.
  if ! ours=$(own_revision); then sleep 1; continue; fi
  for server in $(other_servers); do
    theirs=$(revision_at "$server") || continue
    ((theirs > ours + ${MARGIN})) || continue
    ours=$(own_revision) || break
    ((theirs > ours + ${MARGIN})) || continue
    echo "$server serves a restored cluster (revision $theirs, here $ours), so the API server here is stopped"
    mv ${API_MANIFEST} ${FENCED_MANIFEST}
    break
  done
  sleep 10
done`;

export const splitGuard = task('split-guard', 'Keep a host that a restore leaves behind from serving', (context) => {
  if (hostsWithRole(context.inventory, 'control-plane').length < 2) return [];
  return [
    file({ path: SCRIPT_PATH, content: `# ${MANAGED_NOTE}${WATCH.source}\n`, mode: '0600' }),
    file({ path: UNIT_PATH, content: renderTemplate('ha/split-guard.service.ejs', { script: SCRIPT_PATH }) }),
    service({ name: GUARD_UNIT, state: 'running', enabled: true, watch: [SCRIPT_PATH] }),
  ];
});

export const withoutSplitGuard: Resources = [
  service({ name: GUARD_UNIT, state: 'stopped', enabled: false }),
  ...[SCRIPT_PATH, FENCED_MANIFEST].map((path) => file({ path, content: null })),
  thenRun(
    file({ path: UNIT_PATH, content: null }),
    'reload systemd',
    sh`rm -rf ${`${UNIT_PATH}.d`}; systemctl daemon-reload`,
  ),
];
