// Moves every Secret to one key. Switching on, switching off and a rotation are all this, with plain text as a key.
// Wherever it stops, every API server can read all that etcd holds, and the next run goes on from the files.
import { setTimeout as sleep } from 'node:timers/promises';
import { absentServers, apiServers, type ApiServer } from '../../cluster/encryption/goal.js';
import { holds, KEY_FILE, keyFile, keyFileIn, led, PLAIN, type Key, type Keys } from '../../cluster/encryption/keys.js';
import { hasExternalEtcd } from '../../cluster/etcd/members.js';
import { dropEtcdHistory } from '../../cluster/etcd/space.js';
import { awaitCluster } from '../../cluster/settled.js';
import type { ApplyContext } from '../../engine/context.js';
import { Blocked, lastLines, StepError } from '../../engine/errors.js';
import { kubectl } from '../../facts/kubectl.js';
import { sh } from '../../ssh/script.js';
import { allKeys } from './key-files.js';
import { awaitLoaded, keyLoading, type Loading } from './reload.js';
import { storedSecrets, type StoredSecret } from './stored-secrets.js';

const BATCH = 200;
const ROUNDS_IN_VAIN = 4;
const PAUSE_MS = 2000;

type Server = ApiServer & { readonly keys: Keys };

async function requireServers(context: ApplyContext, target: Key): Promise<Server[]> {
  const { config } = await awaitCluster(context);
  const [servers, absent] = await Promise.all([apiServers(context), absentServers(context)]);
  if (absent) throw new StepError(`every control plane must take each change of the keys, and ${absent}`);
  const isReady = keyFileIn(config) === KEY_FILE && servers.every(({ uses }) => uses === KEY_FILE);
  if (target !== PLAIN && !isReady)
    throw new Blocked(`not every API server uses ${KEY_FILE} yet (control-plane-settings)`);
  return servers.flatMap((server): Server[] => {
    if (server.keys) return [{ ...server, keys: server.keys, state: 'ours' }];
    if (server.uses === KEY_FILE)
      throw new Blocked(`${KEY_FILE} is ${server.state} on ${server.host.name} (encryption-keys)`);
    return [];
  });
}

/** Ends once every API server runs with its new keys. */
async function roll(context: ApplyContext, target: Key, what: string, next: (keys: Keys) => Keys): Promise<void> {
  const servers = await requireServers(context, target);
  const enough: Loading[] = target === PLAIN ? ['loaded', 'unused'] : ['loaded'];
  for (const { host, keys } of servers) {
    const wanted = next(keys);
    const isSame = wanted.length === keys.length && wanted[0].name === keys[0].name;
    // A file that was only touched would never be reported as loaded, so one that is in doubt is written anew.
    if (!isSame || !enough.includes(await context.on(host).read(keyLoading)))
      await context.converge([keyFile(wanted)], host);
  }
  await awaitLoaded(
    context,
    servers.map(({ host }) => host),
    what,
    enough,
  );
}

/** An empty patch changes nothing, and yet the API server stores a Secret anew that it read with another key than its first. */
async function patch(context: ApplyContext, secrets: readonly StoredSecret[]): Promise<string> {
  const via = context.on((await awaitCluster(context)).via);
  let complaints = '';
  for (let at = 0; at < secrets.length; at += BATCH) {
    context.progress(`rewriting the Secrets: ${at} of ${secrets.length}`);
    const items = secrets
      .slice(at, at + BATCH)
      .map(({ namespace, name }) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name } }));
    const stdin = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    complaints += (await via.attempt(sh`${kubectl} patch --type=merge -p '{}' -f - >/dev/null`, { stdin })).stderr;
  }
  return complaints;
}

/** Only etcd's own word counts, so a Secret that was deleted meanwhile is no fault, and none is passed over. */
async function rewrite(context: ApplyContext, target: Key): Promise<void> {
  let [fewest, inVain, complaints] = [Infinity, 0, ''];
  for (;;) {
    const { via } = await awaitCluster(context);
    const left = (await storedSecrets(context.on(via))).filter(({ key }) => key !== target.name);
    if (left.length === 0) return;
    if (left.length >= fewest && ++inVain === ROUNDS_IN_VAIN) {
      const names = left.slice(0, 5).map(({ namespace, name }) => `${namespace}/${name}`);
      throw new StepError(`${left.length} of the Secrets cannot be rewritten, such as ${names.join(', ')}`, {
        output: lastLines(complaints, 5) || undefined,
        hint: 'The earlier keys stay, so nothing is lost. An admission webhook or policy may be in the way. Mend that, and run `provision up`.',
      });
    }
    if (left.length >= fewest) await sleep(PAUSE_MS);
    fewest = Math.min(fewest, left.length);
    complaints = await patch(context, left);
  }
}

export async function moveSecretsTo(context: ApplyContext, target: Key): Promise<void> {
  const servers = await requireServers(context, target);
  const form = target === PLAIN ? 'plain text' : `the key ${target.name}`;
  if (servers.length > 1 && servers.some(({ keys }) => keys[0].name !== target.name)) {
    await roll(context, target, `read ${form}`, (keys) => led(keys[0], [...keys, target]));
  }
  await roll(context, target, `write ${form}`, (keys) => led(target, keys));
  await rewrite(context, target);
  // Plain text would linger in the free space of etcd's file, and so in every snapshot.
  const defragment = target !== PLAIN && holds(allKeys(servers), PLAIN);
  if (!hasExternalEtcd(await awaitCluster(context))) await dropEtcdHistory(context, { defragment });
  for (const { host } of await requireServers(context, target)) await context.converge([keyFile([target])], host);
}
