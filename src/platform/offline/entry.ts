// Packages and their dependencies, in the terms that rpm and dpkg share.

/** `<` and `>` are strict. */
export type Relation = '<' | '<=' | '=' | '>=' | '>';

export interface Capability {
  readonly name: string;
  readonly relation?: Relation;
  readonly version?: string;
}

export type Need =
  | Capability
  | { readonly all: readonly Need[] }
  | { readonly any: readonly Need[] }
  /** One package must meet all of `same`, and not `except`. */
  | { readonly same: readonly Need[]; readonly except?: Need }
  | { readonly when: Need; readonly then: Need; readonly otherwise: Need };

/** One version of a package, on offer or installed. It provides its own name at its version without saying so. */
export interface Entry {
  readonly name: string;
  /** Whole, with its epoch and release. */
  readonly version: string;
  readonly provides: readonly Capability[];
  readonly needs: readonly Need[];
  /** Installed too, if they are on offer. */
  readonly wishes?: readonly Need[];
  readonly conflicts?: readonly Need[];
  /** The packages, by their own names, that go when it comes. */
  readonly obsoletes?: readonly Capability[];
  /** It is installed beside its other versions, as a kernel is. */
  readonly coexists?: boolean;
}

/** What differs between the families. */
export interface Rules {
  /** Negative if `left` is the older version. */
  readonly compare: (left: string, right: string) => number;
  /** Both have the same name. */
  readonly satisfies: (provided: Capability, needed: Capability) => boolean;
  /** The packages to take where several provide a capability. */
  readonly preferred?: readonly string[];
}

export interface Request<E extends Entry = Entry> {
  /** A package's name, or else a capability. */
  readonly name: string;
  /** Which versions will do. The newest of them is taken. */
  readonly accepts?: (entry: E) => boolean;
  /** How a message names it, if not by its name. */
  readonly label?: string;
  /** It is left out if it is not on offer. */
  readonly optional?: boolean;
}

export interface Resolution<E extends Entry> {
  readonly chosen: readonly E[];
  /** What is not on offer, such as `libfoo >= 2 (for bar 1.0-1)`. */
  readonly missing: readonly string[];
}

/** Whether the result of `Rules.compare` is one that the relation allows. */
export function allows(relation: Relation, order: number): boolean {
  return relation.includes(order < 0 ? '<' : order > 0 ? '>' : '=');
}

/** Every capability that a need mentions. */
export function capabilitiesIn(need: Need): Capability[] {
  if ('name' in need) return [need];
  if ('when' in need) return [need.when, need.then, need.otherwise].flatMap(capabilitiesIn);
  if ('same' in need) return [...need.same, ...(need.except ? [need.except] : [])].flatMap(capabilitiesIn);
  return ('all' in need ? need.all : need.any).flatMap(capabilitiesIn);
}

export function describeNeed(need: Need): string {
  if ('name' in need) return need.relation ? `${need.name} ${need.relation} ${need.version}` : need.name;
  if ('when' in need) return `(${describeNeed(need.then)} if ${describeNeed(need.when)})`;
  if ('all' in need) return `(${need.all.map(describeNeed).join(' and ')})`;
  if ('any' in need) return `(${need.any.map(describeNeed).join(' or ')})`;
  return `(${need.same.map(describeNeed).join(' with ')}${need.except ? ` without ${describeNeed(need.except)}` : ''})`;
}

export function lackOf(need: Need, { name, version }: Entry): string {
  return `${describeNeed(need)} (for ${name} ${version})`;
}
