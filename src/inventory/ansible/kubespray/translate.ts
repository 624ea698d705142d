// A variable that shapes the cluster is translated, or else it stops a new build. None is dropped.
import { isDeepStrictEqual } from 'node:util';
import { isMapping, mapLeaves, valueAt } from '../../data.js';
import type { Position } from '../../errors.js';
import { isNode, type KeyPath, type Kubespray, type Unmet } from '../../model.js';
import { Unavailable } from '../../secret.js';
import type { Scope, Value } from '../scope.js';
import type { Translation } from '../translation.js';
import { ADDONS } from './addons.js';
import { CONTROL_PLANE } from './control-plane.js';
import type { AnsibleHost } from './hosts.js';
import { CALICO, NETWORK } from './network.js';
import { NODES } from './nodes.js';
import { boolean, isEmpty, lacks, textOf, word, type Entry, type Read, type Rule, type Rules } from './rule.js';

/** The key of `provision` that lists the variables which their owner does without. */
export const IGNORE = 'ignoreVariables';

const RULES: Rules = { ...NETWORK, ...CONTROL_PLANE, ...NODES, ...ADDONS };

/** Kubespray has hundreds more that tune one component. */
const OF_A_COMPONENT = /^(kube_(apiserver|controller|scheduler|proxy)|kubelet|kubeadm|etcd|containerd|coredns)_/;
/** These only say how Kubespray itself works, or count only with a switch that has a rule. */
const HOW_KUBESPRAY_WORKS =
  /_(dir|version|image_(repo|tag)|download_url|checksums?|retries|timeout|owner|cgroups(_cgroupfs)?|deployment_type|config_(jwt|anonymous|authorizers))$|^(kube_apiserver_ip|kubeadm_(certificate_key|enabled|control_plane)|etcd_(member_name|kubeadm_enabled)|coredns_k8s_external_zone|kubelet_load_modules)$/;
const UNTRANSLATED = lacks(
  'provision does not translate it, but can pass the same setting on under provision.kubernetes or provision.runtime',
  { common: true },
);

/** The rules for the variables that the nodes have. Of Calico's, one is enough. */
function rulesFor(names: ReadonlySet<string>): [string, Rule][] {
  const others = [...names].filter((name) => !Object.hasOwn(RULES, name));
  return [
    ...Object.entries(RULES).filter(([name]) => names.has(name)),
    ...others
      .filter((name) => name.startsWith('calico_'))
      .slice(0, 1)
      .map((name): [string, Rule] => [name, CALICO]),
    ...others
      .filter((name) => OF_A_COMPONENT.test(name) && !HOW_KUBESPRAY_WORKS.test(name))
      .map((name): [string, Rule] => [name, UNTRANSLATED]),
  ];
}

function isUsual(data: unknown, usual: readonly unknown[] = []): boolean {
  return (
    isEmpty(data) || usual.some((one) => (typeof one === 'boolean' ? boolean(data) === one : word(data) === word(one)))
  );
}

function unavailableIn(data: unknown, secretKey?: string): Unavailable | undefined {
  let found: Unavailable | undefined;
  mapLeaves(data, (leaf, path) => {
    const isSecret = secretKey !== undefined && path.at(-1) === secretKey;
    if (leaf instanceof Unavailable && !(isSecret && leaf.suppliable)) found ??= leaf;
  });
  return found;
}

/** What a variable asks for on one host. */
interface Wish {
  readonly value: Value;
  readonly entries: readonly Entry[] | undefined;
  /** Why it, or a variable that it depends on, cannot be evaluated. */
  readonly unread: string | undefined;
}

function wishOf(scope: Scope, name: string, rule: Rule): Wish | undefined {
  const value = scope.get(name);
  if (!value || (!unavailableIn(value.data) && isUsual(value.data, rule.usual))) return undefined;
  let unread: string | undefined;
  const read: Read = (other, form) => {
    if (form) return scope.written(other);
    const data = scope.get(other)?.data ?? scope.fact(other);
    const blocker = unavailableIn(data, rule.secretKey);
    if (blocker) unread ??= other === name ? blocker.reason : `${other}: ${blocker.reason}`;
    return blocker ? undefined : data;
  };
  // A condition that cannot be read may hold.
  if (rule.when && !rule.when(read) && unread === undefined) return undefined;
  const data = read(name);
  const entries = unread === undefined ? rule.to?.(data, read) : undefined;
  return { value, entries: unread === undefined ? entries : undefined, unread };
}

/** Gathers what Kubespray's variables come to, below the settings that `provision` gives. */
export class KubesprayVariables {
  readonly #unmet: Unmet[] = [];
  readonly #fixed = new Map<string, string>();
  readonly #keys: KeyPath[] = [];

  constructor(
    private readonly out: Translation,
    private readonly ignored: ReadonlySet<string>,
  ) {}

  get result(): Kubespray {
    const settings = this.#keys.map((path) => [path, this.out.get(path)] as const);
    return { unmet: this.#unmet, fixed: this.#fixed, settings };
  }

  /** Notes something that shapes the cluster and has no equivalent. */
  refuse(name: string, at: Position, instead: string, [key]: readonly string[] = []): void {
    if (this.ignored.has(name) || this.#unmet.some((one) => one.name === name)) return;
    const without = `${name} to provision.${IGNORE} to do without it`;
    const wayOut = key
      ? `set provision.${key.replace(/extraArgs\.(.*)/, 'extraArgs with the flag $1')}, or add ${without}`
      : `add ${without}`;
    const message = `${name === 'etcd' ? 'the group etcd is' : `${name}:`} not honoured: ${instead}; ${wayOut}`;
    this.#unmet.push({ name, at, message, isNetwork: key === 'addons.flannel' });
    this.out.warnings.push({ at, message: `${message}. Until then, no new cluster is built` });
  }

  /** Call it once `provision` has been applied. `hasGroups`: the inventory has Kubespray's groups. */
  translate(hosts: readonly AnsibleHost[], hasGroups: boolean): void {
    const nodes = hosts.filter(isNode);
    const names = new Set<string>();
    for (const { scope } of nodes) for (const name of scope.names()) names.add(name);
    const isKubespray = hasGroups || [...names].some((name) => name.startsWith('kube_'));
    // Which keys the owner has set is judged before any translation adds to them.
    const open = rulesFor(names).filter(
      ([name, rule]) =>
        (isKubespray || !rule.common) && !this.ignored.has(name) && !rule.settledBy?.some((key) => this.#has(key)),
    );
    for (const [name, rule] of open) this.#follow(name, rule, nodes);
  }

  #follow(name: string, rule: Rule, nodes: readonly AnsibleHost[]): void {
    const concerned = rule.perNode ? nodes : nodes.filter(({ scope }) => scope.get(name));
    const wishes = concerned.map(({ scope }) => wishOf(scope, name, rule));
    const wish = wishes.find((one) => one && !one.entries) ?? wishes.find(Boolean);
    if (!wish) return;
    const { value, entries, unread } = wish;
    const refuse = (instead: string): void => this.refuse(name, value.locate([]), instead, rule.settledBy);
    if (!entries) return refuse((rule.to && unread) ?? rule.instead ?? 'expected a mapping');
    const odd = concerned[wishes.findIndex((one) => !isDeepStrictEqual(one?.entries, entries))];
    if (odd) return refuse(`provision has one value for all nodes, and ${odd.member.name} has another`);
    for (const one of entries) this.#add(one, value, rule);
  }

  #add([path, data]: Entry, value: Value, { fixed }: Rule): void {
    const parents = path.slice(0, -1).map((_, index) => this.out.get(path.slice(0, index + 1)));
    if (parents.some((parent) => parent !== undefined && !isMapping(parent))) return;
    const existing = this.out.get(path);
    const isOurs = this.#keys.some((key) => isDeepStrictEqual(key, path));
    let added = data;
    if (existing !== undefined) {
      // The owner's flags stand beside the translated ones. Any other value of theirs stands alone.
      if (!Array.isArray(existing) || !Array.isArray(data) || !(isOurs || path.at(-1) === 'extraArgs')) return;
      const taken = existing.map(identityOf);
      added = [...(existing as unknown[]), ...(data as unknown[]).filter((item) => !taken.includes(identityOf(item)))];
    }
    this.out.set(path, { name: value.name, data: added, locate: () => value.locate([]) });
    if (!isOurs) this.#keys.push(path);
    const leaf = path.at(-1) === 'extraArgs' ? [...path, textOf(identityOf(valueAt(data, [0])))] : path;
    if (fixed) this.#fixed.set(leaf.join('.'), value.name);
  }

  /** A key that ends in `extraArgs.NAME` is one flag. */
  #has(key: string): boolean {
    const path = key.split('.');
    if (path.at(-2) !== 'extraArgs') return this.out.has(path);
    return [this.out.get(path.slice(0, -1))].flat().some((item) => identityOf(item) === path.at(-1));
  }
}

function identityOf(item: unknown): unknown {
  return isMapping(item) ? item['name'] : item;
}
