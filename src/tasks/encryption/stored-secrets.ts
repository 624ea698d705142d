// How Secrets lie in etcd itself. It is asked as the API server asks it, so an external etcd answers too.
import { PLAIN } from '../../cluster/encryption/keys.js';
import { flagValues, staticPods, type PodCommand } from '../../cluster/static-pods.js';
import type { HostReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { sh } from '../../ssh/script.js';

const PAGE = 200;

export interface StoredSecret {
  readonly namespace: string;
  readonly name: string;
  /** The name of the key that it was written with. */
  readonly key: string;
}

export interface Page {
  /** Each with its path in etcd. */
  readonly values: readonly { readonly path: string; readonly key: string }[];
  readonly more: boolean;
}

const decoded = (base64: string): string => Buffer.from(base64, 'base64').toString();

export function parsePage(output: string): Page {
  const values = [...output.matchAll(/^"key":"([^"]+)".*\n(?:plain|"value":"(.+))$/gm)].map(([, path = '', start]) => ({
    path: decoded(path),
    key: start ? (/^k8s:enc:secretbox:v1:([\w-]+):/.exec(decoded(start))?.[1] ?? 'an unknown key') : PLAIN.name,
  }));
  const [more, count] = [/^"more":true/m.test(output), Number(/^"count":"(\d+)"/m.exec(output)?.[1] ?? 0)];
  // An answer that was not understood must never pass for one without old Secrets.
  if (!output.includes('"cluster_id"') || values.length !== (more ? PAGE : count)) {
    throw new StepError("cannot read etcd's list of Secrets");
  }
  return { values, more };
}

/** Of a value in plain text nothing leaves the host, and of an encrypted one only the start, which names its key. */
function page(pod: PodCommand | undefined, from: string, end: string): Fact<Page> {
  const flag = (name: string): string | undefined => flagValues(pod, name).at(-1);
  const own = flagValues(pod, 'etcd-servers-overrides')
    .flatMap((list) => list.split(','))
    .find((one) => one.startsWith('/secrets#'));
  const servers = own?.slice('/secrets#'.length).split(';') ?? flag('etcd-servers')?.split(',') ?? [];
  const tls = Object.entries({ cacert: 'cafile', cert: 'certfile', key: 'keyfile' }).flatMap(([option, name]) => {
    const path = flag(`etcd-${name}`);
    return path ? [`--${option}`, path] : [];
  });
  const base64 = (text: string): string => Buffer.from(text).toString('base64');
  const request = JSON.stringify({ key: base64(from), range_end: base64(end), limit: PAGE });
  const script = sh`set -o pipefail
    ask() {
      curl -q -fsS --noproxy '*' --connect-timeout 5 --max-time 60 ${tls} --data ${request} "$1/v3/kv/range" |
        tr -d ' \n' | tr ',{[' '\n' | cut -c -1000 |
        sed -nE '/^"(cluster_id|key|more|count)":/p; s/^("value":"azhzOmVuYz[^"]{0,86}).*/\1/p; t; s/^"value":.*/plain/p'
    }
    servers=(${servers})
    for server in "\${servers[@]}"; do answer=$(ask "$server") && { echo "$answer"; exit; }; done
    exit 1`;
  return namedFact('Secrets in etcd', script, ({ stdout }) => parsePage(stdout), { slow: true, timeoutSeconds: 400 });
}

/** All of them, or those whose `namespace/name` starts with `start`. */
export async function storedSecrets({ read }: HostReader, start = ''): Promise<StoredSecret[]> {
  const pod = (await read(staticPods))['kube-apiserver'];
  const root = (flagValues(pod, 'etcd-prefix').at(-1) ?? '/registry').split('/').filter(Boolean);
  const folder = `/${[...root, 'secrets'].join('/')}/`;
  const found: StoredSecret[] = [];
  for (let from: string | undefined = folder + start; from !== undefined;) {
    // No name holds a tilde, and it sorts after all that a name can hold.
    const { values, more }: Page = await read(page(pod, from, `${folder}${start}~`));
    for (const { path, key } of values) {
      const [namespace = '', name = ''] = path.slice(folder.length).split('/');
      found.push({ namespace, name, key });
    }
    from = more ? `${values.at(-1)?.path}\0` : undefined;
  }
  return found;
}
