// A host's share of a bundle. The host's own package manager then checks it, and runs the transaction.
import { describeNeed, lackOf, type Entry, type Need, type Request, type Resolution, type Rules } from './entry.js';
import { Pool } from './pool.js';

export interface ResolveInput<E extends Entry> {
  readonly rules: Rules;
  readonly offered: readonly E[];
  readonly installed: readonly Entry[];
  /** Each is installed, or moved up or down to the newest version that it accepts. */
  readonly wanted: readonly Request<E>[];
}

const MAX_TRIES = 20;

/** The packages that the host lacks or has too old, and the installed ones that must move with them. */
export function resolve<E extends Entry>(input: ResolveInput<E>): Resolution<E> {
  const generous = search(input, true);
  return generous.missing.length === 0 ? generous : search(input, false);
}

function search<E extends Entry>(input: ResolveInput<E>, grantsWishes: boolean): Resolution<E> {
  const first = new Attempt(input, grantsWishes).run();
  let [last, { offered }] = [first, input];
  for (let tries = 0; tries < MAX_TRIES && last.missing.length > 0 && last.inTheWay; tries++) {
    const { inTheWay } = last;
    offered = offered.filter((entry) => entry !== inTheWay);
    last = new Attempt({ ...input, offered }, grantsWishes).run();
  }
  const { chosen, missing } = last.missing.length === 0 ? last : first;
  return { chosen, missing };
}

/** One pass that takes the best candidate each time, and never goes back. */
class Attempt<E extends Entry> {
  private readonly offered: Pool<E>;
  private readonly before: Pool<Entry>;
  private readonly after: Pool<Entry>;
  private readonly chosen = new Set<E>();
  /** A chosen package of which another version turned out to be needed. */
  private inTheWay?: E;

  constructor(
    private readonly input: ResolveInput<E>,
    private readonly grantsWishes: boolean,
  ) {
    this.offered = new Pool(input.rules, input.offered);
    this.before = new Pool(input.rules, input.installed);
    this.after = new Pool(input.rules, input.installed);
  }

  run(): Resolution<E> & { readonly inTheWay?: E } {
    const absent = this.input.wanted.filter((request) => {
      const [best] = this.offered.candidates(request);
      if (best) this.take(best);
      return !best && !request.optional;
    });
    for (let size = -1; size !== this.chosen.size;) {
      size = this.chosen.size;
      for (const entry of this.chosen) this.complete(entry);
      for (const entry of this.input.installed) if (this.after.entries.has(entry)) this.keepWorking(entry);
    }
    const lacks = [...this.after.entries].flatMap((entry) =>
      this.unmet(entry).flatMap((need) => (this.isOrphaned(entry, need) ? [] : this.lack(need, entry))),
    );
    const missing = [...absent.map(({ name, label }) => label ?? name), ...new Set(lacks)];
    return { chosen: [...this.chosen], missing, inTheWay: this.inTheWay };
  }

  private take(entry: E): void {
    const { compare, satisfies } = this.input.rules;
    const versions = this.after.named(entry.name);
    if (versions.some(({ version }) => compare(version, entry.version) === 0)) return;
    const obsolete = (entry.obsoletes ?? []).flatMap((old) =>
      this.before.named(old.name).filter(({ name, version }) => satisfies({ name, relation: '=', version }, old)),
    );
    for (const old of [...(entry.coexists ? [] : versions), ...obsolete]) this.after.delete(old);
    this.after.add(entry);
    this.chosen.add(entry);
  }

  /** What an installed package lacked before is not this transaction's to mend. */
  private unmet(entry: Entry): Need[] {
    const wasInstalled = this.before.entries.has(entry);
    return entry.needs.filter((need) => !this.after.meets(need) && (!wasInstalled || this.before.meets(need)));
  }

  /** It needs a package that is being replaced by a rival. No bundle would help, and an earlier step may remove it. */
  private isOrphaned(entry: Entry, need: Need): boolean {
    const providers = this.before.entries.has(entry) ? this.before.providers(need) : [];
    return providers.length > 0 && providers.every(({ name }) => this.after.named(name).length === 0);
  }

  private complete(entry: E): void {
    for (const need of entry.needs) this.meet(need);
    const isNew = this.before.named(entry.name).length === 0;
    if (isNew && this.grantsWishes) for (const wish of entry.wishes ?? []) this.meet(wish);
    // A conflict that no upgrade ends is left to the package manager, as an earlier step may remove its cause.
    for (const conflict of entry.conflicts ?? []) {
      for (const rival of this.after.providers(conflict)) if (rival !== entry) this.upgrade(rival);
    }
  }

  private keepWorking(entry: Entry): void {
    const clashes = entry.conflicts?.some((conflict) => this.after.meets(conflict) && !this.before.meets(conflict));
    const unmet = this.unmet(entry);
    // A need whose condition has just come true asks for a new package, and not for a newer version of this one.
    for (const need of unmet) if ('when' in need) this.meet(need);
    if (!clashes && unmet.every((need) => this.after.meets(need))) return;
    if (!this.upgrade(entry)) for (const need of unmet) this.meet(need);
  }

  private upgrade({ name }: Entry): boolean {
    const successors = this.input.offered.filter(({ obsoletes }) => obsoletes?.some((old) => old.name === name));
    const size = this.chosen.size;
    this.takeBest([...this.offered.candidates({ name }).filter((entry) => entry.name === name), ...successors]);
    return this.chosen.size > size;
  }

  private meet(need: Need): void {
    if (this.after.meets(need)) return;
    if ('when' in need) return this.meet(this.after.meets(need.when) ? need.then : need.otherwise);
    if ('all' in need) return need.all.forEach((part) => this.meet(part));
    const parts = 'any' in need ? need.any : [need];
    const candidates = parts.flatMap((part) => this.offered.ranked(part));
    // Upgrading what the host has is better than adding its rival.
    const isInstalled = ({ name }: E): boolean => this.before.named(name).length > 0;
    this.takeBest([...candidates.filter(isInstalled), ...candidates.filter((entry) => !isInstalled(entry))]);
    if (this.after.meets(need)) return;
    const compound = parts.find((part) => part !== need && !('name' in part) && this.offered.meets(part));
    if (compound) return this.meet(compound);
    this.inTheWay ??= [...this.chosen].find(({ name }) => candidates.some((entry) => entry.name === name));
  }

  /** Nothing is downgraded to meet a need, as that would take back the host's security fixes unasked. */
  private takeBest(candidates: readonly E[]): void {
    const usable = candidates.filter(
      (entry) =>
        entry.coexists ||
        this.after
          .named(entry.name)
          .every((old) => this.before.entries.has(old) && this.input.rules.compare(old.version, entry.version) < 0),
    );
    const isWhole = ({ needs }: E): boolean =>
      needs.every((need) => this.after.meets(need) || this.offered.meets(need));
    const best = usable.find(isWhole) ?? usable[0];
    if (best) this.take(best);
  }

  private lack(need: Need, entry: Entry): string {
    if (this.before.entries.has(entry)) {
      return `a newer ${entry.name}, as the installed one needs ${describeNeed(need)}`;
    }
    const [newer] = this.offered.providers(need).flatMap(({ name }) => this.before.named(name));
    if (!newer || !this.after.entries.has(newer)) return lackOf(need, entry);
    return `a version of ${entry.name} that goes with the installed ${newer.name} ${newer.version}`;
  }
}
