import type { CheckContext } from '../engine/context.js';
import type { Fact } from '../engine/fact.js';
import type { Change, Resource, Resources } from '../engine/task.js';
import { fileText, NO_FILE } from '../facts/files.js';
import { CA_CERTIFICATE, membership } from '../facts/kubeadm.js';
import { smallFact } from '../facts/small.js';
import { linesOf, wordsOf } from '../facts/text.js';
import { change } from '../resources/compose.js';
import { sh } from '../ssh/script.js';
import { addressIn, apiEndpoint, type Endpoint } from './endpoint.js';
import { hostsEntries } from './hosts-file.js';
import { liveCluster } from './live.js';

export const API_BLOCK = 'api';
const ANSWER_SECONDS = 60;
const POD_COPIES = sh`/var/lib/kubelet/pods/*/etc-hosts`;

type Pointed = Endpoint & { readonly address: string };

/** Where the host's own /etc/hosts points the API's name. */
export async function currentApiAddress(context: CheckContext): Promise<string | undefined> {
  const [{ name }, hosts = ''] = await Promise.all([apiEndpoint(context), context.read(fileText('/etc/hosts'))]);
  return addressIn(hosts, name);
}

export async function pointedAtApi(context: CheckContext): Promise<Resources> {
  const [{ name, port, address }, current, cluster, { joined }] = await Promise.all([
    apiEndpoint(context),
    currentApiAddress(context),
    liveCluster(context),
    context.read(membership),
  ]);
  if (address === undefined) return [];
  const endpoint = { name, port, address };
  return [
    cluster && current !== address && change(waitForAddress(endpoint, joined)),
    hostsEntries(API_BLOCK, new Map([[name, address]])),
    pointedInPods(endpoint),
  ];
}

/** A member is never moved to an address at which its own cluster does not answer. */
function waitForAddress({ name, port, address }: Pointed, joined: boolean): Change {
  const trust = joined ? ['--cacert', CA_CERTIFICATE] : ['--insecure'];
  const probe = sh`curl -sS -o /dev/null --max-time 3 --noproxy '*' ${trust} --resolve ${`${name}:${port}:${address}`} ${`https://${name}:${port}/livez`}`;
  return {
    summary: `wait until the API answers at ${address}:${port}`,
    passive: true,
    apply: ({ waitFor, attempt }) =>
      waitFor(`the API to answer at ${address}:${port}`, ANSWER_SECONDS, async () => {
        const { code, stderr } = await attempt(probe);
        return code === 0 || stderr;
      }),
  };
}

/** The lines for the API's name in the copies of /etc/hosts that the kubelet has given to pods. */
const linesInPods: Fact<string[][]> = smallFact(
  'API names in pods',
  sh`grep -hE '^[0-9.]+ api\.[a-z0-9-]+\.internal$' ${POD_COPIES}`,
  ({ stdout }) => linesOf(stdout).map(wordsOf),
  { codes: [0, 1], absent: NO_FILE },
);

/**
 * A pod on the host's network, such as kube-proxy, has a copy of /etc/hosts from when it started. It is a bind mount,
 * so a write in place reaches the pod, and no restart is needed. Connections to the old address are then closed where
 * the kernel can, as a client would otherwise take up to 45 s to notice if that host dies.
 */
function pointedInPods({ name, port, address }: Pointed): Resource {
  return async ({ read, host }) => {
    const lines = await read(linesInPods);
    const old = [...new Set(lines.flatMap(([was = '', its]) => (its === name && was !== address ? was : [])))];
    if (old.length === 0) return [];
    const script = sh`
      for copy in ${POD_COPIES}; do
        grep -sqF ${name} "$copy" || continue
        text=$(awk -v name=${name} -v address=${address} 'NF == 2 && $2 == name { $1 = address } 1' "$copy") || continue
        printf '%s\n' "$text" >"$copy"
      done
      for old in ${old.filter((was) => was !== host.address)}; do ss -K -t dst "$old":${port} >/dev/null 2>&1 || true; done`;
    return [{ summary: `point ${name} at ${address} in the running pods too`, apply: ({ run }) => run(script) }];
  };
}
