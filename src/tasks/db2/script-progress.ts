import type { SqlScript } from './script-files.js';

export interface Progress {
  readonly pending: SqlScript[];
  /** Its name has run with another text. */
  readonly edited: SqlScript[];
  /** Its text has run under a name that no longer has it. */
  readonly renamed: { readonly script: SqlScript; readonly from: string }[];
}

/** `ran` has the digest of each script that has run, by name. A record stands for one script, so a copy still runs. */
export function compareScripts(scripts: readonly SqlScript[], ran: ReadonlyMap<string, string>): Progress {
  const changed = scripts.filter(({ name, sha256 }) => ran.get(name) !== sha256);
  const unclaimed = new Map(ran);
  for (const { name, sha256 } of scripts) if (ran.get(name) === sha256) unclaimed.delete(name);

  const renamed = changed.flatMap((script) => {
    const [from] = [...unclaimed].find(([, digest]) => digest === script.sha256) ?? [];
    if (from === undefined) return [];
    unclaimed.delete(from);
    return [{ script, from }];
  });
  const rest = changed.filter((script) => !renamed.some((one) => one.script === script));
  return {
    pending: rest.filter(({ name }) => !unclaimed.has(name)),
    edited: rest.filter(({ name }) => unclaimed.has(name)),
    renamed,
  };
}

/** How `db2.acceptEdits` names one text of a script, so that it does not accept the next edit too. */
export const editName = ({ name, sha256 }: SqlScript): string => `${name}@${sha256.slice(0, 12)}`;
