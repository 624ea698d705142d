import { addTo, type Located } from '../data.js';
import { inputError, type InputProblem, type Position } from '../errors.js';
import { limitHosts } from '../source.js';
import { expandHosts } from './ranges.js';

export type Variables = Map<string, Located>;

/** A host or a group. */
export interface Member {
  readonly name: string;
  /** Where a host is first listed, or a group is declared. */
  at: Position;
  readonly parents: Set<Member>;
  /** Those set in the inventory itself, not in group_vars or host_vars. */
  readonly vars: Variables;
}

export function variable(data: unknown, at: Position): Located {
  return { data, locate: () => at };
}

/** The hosts and groups of an Ansible inventory, as its files declare them. */
export class Graph {
  readonly hosts = new Map<string, Member>();
  readonly groups = new Map<string, Member>();
  readonly iniFiles = new Set<string>();
  readonly #ownHosts = new Map<Member, string[]>();
  readonly #children = new Map<Member, Member[]>();
  readonly errors: InputProblem[] = [];
  readonly warnings: InputProblem[] = [];

  error(at: Position, message: string): void {
    this.errors.push({ at, message });
  }

  warn(at: Position, message: string): void {
    this.warnings.push({ at, message });
  }

  group(name: string, at: Position): Member {
    const group = this.groups.get(name) ?? { name, at, parents: new Set(), vars: new Map() };
    this.groups.set(name, group);
    return group;
  }

  /** The order of these calls is the order of the children's hosts in `parent`. */
  addChild(parent: Member, child: Member): void {
    if (!child.parents.has(parent)) addTo(this.#children, parent, child);
    child.parents.add(parent);
  }

  /** Adds the hosts of a pattern such as `node[1:3]:2222`. */
  addHosts(pattern: string, group: Member, vars: Variables, at: Position): void {
    const { names, port, fault } = expandHosts(pattern, at);
    if (fault) this.error(at, fault);
    for (const name of names) {
      // Ansible takes the port only from a host's first mention.
      const firstVars: Variables = new Map(port === undefined ? [] : [['ansible_port', variable(port, at)]]);
      const host = this.hosts.get(name) ?? { name, at, parents: new Set(), vars: firstVars };
      this.hosts.set(name, host);
      if (!host.parents.has(group)) addTo(this.#ownHosts, group, name);
      host.parents.add(group);
      for (const [key, value] of vars) host.vars.set(key, value);
    }
    limitHosts(this.hosts.size, at);
  }

  /** Each group's hosts: its own first, then its children's, level by level. */
  listing(): Map<string, string[]> {
    const hostsIn = (start: readonly Member[]): string[] => {
      const family = new Set(start);
      for (const member of family) for (const child of this.#children.get(member) ?? []) family.add(child);
      return [...new Set([...family].flatMap((member) => this.#ownHosts.get(member) ?? []))];
    };
    const groups = [...this.groups.values()];
    const all = groups.filter(({ name }) => name === 'all');
    const ungrouped = [...this.hosts.values()].filter((host) => groupsOf(host).length === 0).map(({ name }) => name);
    const named = all.flatMap((group) => this.#children.get(group) ?? []);
    const roots = groups.filter(({ name, parents }) => parents.size === 0 && name !== 'ungrouped');
    const first = all.flatMap((group) => this.#ownHosts.get(group) ?? []);
    return new Map([
      ...groups.map((group): [string, string[]] => [group.name, hostsIn([group])]),
      ['all', [...new Set([...first, ...ungrouped, ...hostsIn([...named, ...roots])])]],
      ['ungrouped', ungrouped],
    ]);
  }

  /** Each group's longest path from `all`. Throws if a group contains itself. */
  depths(): Map<Member, number> {
    const depths = new Map<Member, number>();
    const visit = (group: Member, trail: readonly Member[]): number => {
      if (trail.includes(group)) {
        const loop = [...trail.slice(trail.indexOf(group)), group].map(({ name }) => name).join(' in ');
        throw inputError(group.at, `a group contains itself: ${loop}`);
      }
      if (trail.length > 100) throw inputError(group.at, 'groups nest past the limit of 100 levels');
      let depth = depths.get(group);
      if (depth === undefined) {
        const above = [...group.parents].map((parent) => visit(parent, [...trail, group]));
        depth = group.name === 'all' ? 0 : 1 + Math.max(0, ...above);
        depths.set(group, depth);
      }
      return depth;
    };
    for (const group of this.groups.values()) visit(group, []);
    return depths;
  }
}

/** The groups that a host is in, directly or not, apart from `all` and `ungrouped`. */
export function groupsOf(host: Member): Member[] {
  const found = new Set(host.parents);
  for (const group of found) for (const parent of group.parents) found.add(parent);
  return [...found].filter(({ name }) => name !== 'all' && name !== 'ungrouped');
}
