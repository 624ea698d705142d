import type { KeyPath } from '../../inventory/model.js';
import type { Findings } from '../../inventory/section.js';

/** A value that only one setting may have, such as a NodePort or an address. */
export interface Claim {
  readonly value: string | number | undefined;
  /** From the key of the section that is being checked. */
  readonly path: KeyPath;
  readonly by: string;
}

export function checkUnique(claims: readonly Claim[], taken: readonly Omit<Claim, 'path'>[], findings: Findings): void {
  for (const [index, { value, path }] of claims.entries()) {
    const holder = [...taken, ...claims.slice(0, index)].find((other) => other.value === value);
    if (value !== undefined && holder) findings.error(path, `${value} is taken by ${holder.by}`);
  }
}
