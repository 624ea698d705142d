/** Db2's releases so far run from 9 to 12. A tag such as 1.2 or 2026.1 is someone's own numbering. */
const VERSION = String.raw`((?:9|1\d)(?:\.\d+)+)`;

/** The version in the tag of an image, if it has one. */
export function versionOfImage(image: string): string | undefined {
  return new RegExp(`:v?${VERSION}[^/]*$`).exec(image)?.[1];
}

/** The version in a text such as `DB2/LINUXX8664 11.5.9.0` or `/opt/ibm/db2/V11.5`. */
export function versionInText(text: string): string | undefined {
  return new RegExp(`(?:^|[\\sV])${VERSION}`).exec(text)?.[1];
}

/** 11.5 for 11.5.9.0. */
export function releaseOf(version: string | undefined): string | undefined {
  return version?.split('.').slice(0, 2).join('.');
}

/** Compares only the parts that both have, so 11.5 is not older than 11.5.9. */
export function isOlder(version: string, than: string): boolean {
  const others = than.split('.').map(Number);
  const differences = version.split('.').map((part, index) => Number(part) - (others[index] ?? Number(part)));
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}
