const SHORTEST_RANGE = 4;

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

export function duration(milliseconds: number): string {
  if (milliseconds < 59_950) return `${(milliseconds / 1000).toFixed(1)} s`;
  const seconds = Math.round(milliseconds / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

function nextName(name: string): string | undefined {
  const [, before, digits, after] = /^(.*?)(\d+)(\D*)$/.exec(name) ?? [];
  return digits && `${before}${String(Number(digits) + 1).padStart(digits.length, '0')}${after}`;
}

/** Names every host, with numbered neighbours as a range: `cp, node1..node250`. */
export function hostList(hosts: Iterable<string>): string {
  const runs: string[][] = [];
  for (const name of [...new Set(hosts)].sort(new Intl.Collator('en', { numeric: true }).compare)) {
    const run = runs.at(-1);
    if (run && nextName(run.at(-1) ?? '') === name) run.push(name);
    else runs.push([name]);
  }
  return runs.flatMap((run) => (run.length < SHORTEST_RANGE ? run : `${run[0]}..${run.at(-1)}`)).join(', ');
}

export interface Group<T> {
  readonly first: T;
  readonly all: readonly T[];
}

/** Gathers the items that are alike in `key`, in the order of their first appearance. */
export function groupBy<T>(items: Iterable<T>, key: (item: T) => unknown): Group<T>[] {
  const groups = new Map<string, { first: T; all: T[] }>();
  for (const item of items) {
    const name = JSON.stringify(key(item));
    const group = groups.get(name) ?? { first: item, all: [] };
    group.all.push(item);
    groups.set(name, group);
  }
  return [...groups.values()];
}

export function hostsOf(group: Group<{ readonly host: string }>): string {
  return hostList(group.all.map(({ host }) => host));
}
