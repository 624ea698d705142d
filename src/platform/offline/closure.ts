// What goes into a bundle, for hosts of which only the OS release is known.
import { capabilitiesIn, lackOf, type Entry, type Need, type Request, type Resolution, type Rules } from './entry.js';
import { Pool } from './pool.js';

export interface ClosureInput<E extends Entry> {
  readonly rules: Rules;
  readonly offered: readonly E[];
  readonly wanted: readonly Request<E>[];
  /** Whether a server may well have this package. Leave out headers, documentation and the like. */
  readonly mayBeInstalled: (entry: E) => boolean;
}

/**
 * The wanted packages and all that they need, down to the C library, as a host may have any of it too old. It adds
 * their companions, which must move with them where they are installed: packages that need an exact version of one of
 * them, and those with whose old versions one of them conflicts.
 */
export function closure<E extends Entry>({ rules, offered, wanted, mayBeInstalled }: ClosureInput<E>): Resolution<E> {
  const all = new Pool(rules, offered);
  const chosen = new Pool<E>(rules);
  const missing = new Set<string>();

  /** `owner` is left out for what only some hosts need, so that its lack is for those hosts to report. */
  const meet = (need: Need, owner?: E): void => {
    if ('when' in need) {
      const causes = capabilitiesIn(need.when).flatMap((cause) => all.providers(cause));
      if (causes.some((cause) => chosen.entries.has(cause) || mayBeInstalled(cause))) meet(need.then);
      return meet(need.otherwise);
    }
    if ('all' in need) return need.all.forEach((part) => meet(part, owner));
    if (chosen.meets(need)) return;
    const alternative = 'any' in need ? need.any.find((part) => all.meets(part)) : undefined;
    if (alternative) return meet(alternative, owner);
    const [best] = all.ranked(need);
    if (best) take(best, owner !== undefined);
    else if (owner) missing.add(lackOf(need, owner));
  };
  const required: E[] = [];
  const optional: E[] = [];
  const take = (entry: E, isRequired: boolean): void => {
    if (chosen.entries.has(entry)) return;
    chosen.add(entry);
    (isRequired ? required : optional).push(entry);
  };

  for (const request of wanted) {
    const [best] = all.candidates(request);
    if (best) take(best, true);
    else if (!request.optional) missing.add(request.label ?? request.name);
  }
  // Both lists grow while they are read. What is required comes first, so that all that it lacks is reported.
  for (const entry of required) for (const need of entry.needs) if (!('when' in need)) meet(need, entry);
  for (const entry of required) for (const need of [...entry.needs, ...(entry.wishes ?? [])]) meet(need);
  for (const entry of optional) for (const need of entry.needs) meet(need);

  // A host that has a companion has what that needs too, so only its needs of a version are followed.
  const others = offered.filter((entry) => !entry.coexists && mayBeInstalled(entry));
  const follows = (entry: E): boolean =>
    entry.needs.some((need) => isExact(need) && chosen.providers(need).some(({ coexists }) => !coexists));
  optional.length = 0;
  for (let size = -1; size !== chosen.entries.size;) {
    size = chosen.entries.size;
    const companions = new Pool(rules, others.filter(follows));
    for (const { name } of companions.entries) {
      const [newest] = companions.candidates({ name });
      if (newest && chosen.named(name).length === 0) take(newest, false);
    }
    for (const { conflicts = [] } of chosen.entries) {
      for (const { name, relation } of conflicts.flatMap(capabilitiesIn)) {
        const [newest] = relation?.startsWith('<') && chosen.named(name).length === 0 ? all.candidates({ name }) : [];
        if (newest?.name === name && !newest.coexists && mayBeInstalled(newest)) take(newest, false);
      }
    }
    for (const entry of optional) for (const need of entry.needs) if (hasVersion(need)) meet(need);
    optional.length = 0;
  }
  return { chosen: [...chosen.entries], missing: [...missing] };
}

function isExact(need: Need): boolean {
  return capabilitiesIn(need).some(({ relation }) => relation === '=');
}

function hasVersion(need: Need): boolean {
  return capabilitiesIn(need).some(({ relation }) => relation !== undefined);
}
