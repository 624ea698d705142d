import type { Capability, Entry, Need, Request, Rules } from './entry.js';

/** A set of packages that can be asked who provides what. */
export class Pool<E extends Entry> {
  readonly entries = new Set<E>();
  private readonly byCapability = new Map<string, [provider: E, provided: Capability][]>();

  constructor(
    private readonly rules: Rules,
    entries: Iterable<E> = [],
  ) {
    for (const entry of entries) this.add(entry);
  }

  add(entry: E): void {
    if (this.entries.has(entry)) return;
    this.entries.add(entry);
    for (const provided of [{ name: entry.name, relation: '=', version: entry.version } as const, ...entry.provides]) {
      const known = this.byCapability.get(provided.name);
      if (known) known.push([entry, provided]);
      else this.byCapability.set(provided.name, [[entry, provided]]);
    }
  }

  delete(entry: E): void {
    this.entries.delete(entry);
  }

  named(name: string): E[] {
    return this.providers({ name }).filter((entry) => entry.name === name);
  }

  /** The packages that meet a need each by itself. */
  providers(need: Need): E[] {
    if ('name' in need) {
      const known = this.byCapability.get(need.name) ?? [];
      const fitting = known.filter(
        ([entry, provided]) => this.entries.has(entry) && this.rules.satisfies(provided, need),
      );
      return [...new Set(fitting.map(([entry]) => entry))];
    }
    if ('when' in need) return this.providers(this.meets(need.when) ? need.then : need.otherwise);
    if ('any' in need) return [...new Set(need.any.flatMap((part) => this.providers(part)))];
    const [first = [], ...others] = ('all' in need ? need.all : need.same).map((part) => this.providers(part));
    const barred = 'same' in need && need.except ? this.providers(need.except) : [];
    return first.filter((entry) => others.every((list) => list.includes(entry)) && !barred.includes(entry));
  }

  meets(need: Need): boolean {
    if ('when' in need) return this.meets(this.meets(need.when) ? need.then : need.otherwise);
    if ('all' in need) return need.all.every((part) => this.meets(part));
    if ('any' in need) return need.any.some((part) => this.meets(part));
    return this.providers(need).length > 0;
  }

  /** The providers, best first: the package of that name, then the family's choice, and of each its newest version. */
  ranked(need: Need): E[] {
    const { preferred = [], compare } = this.rules;
    const rank = ({ name }: E): number => ('name' in need && name === need.name ? 0 : preferred.includes(name) ? 1 : 2);
    return this.providers(need).sort(
      (left, right) =>
        rank(left) - rank(right) ||
        left.name.length - right.name.length ||
        (left.name === right.name ? compare(right.version, left.version) : left.name < right.name ? -1 : 1),
    );
  }

  /** What a request may get, best first. A package of that name hides those that only provide it. */
  candidates({ name, accepts = () => true }: Request<E>): E[] {
    const all = this.ranked({ name });
    return all.filter((entry) => (all[0]?.name !== name || entry.name === name) && accepts(entry));
  }
}
