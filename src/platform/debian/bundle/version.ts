// dpkg's order of versions, from section 5.6.12 of Debian's policy.
import { allows, type Rules } from '../../offline/entry.js';

function parts(version: string): string[] {
  const [, epoch = '0', rest = ''] = /^(?:(\d+):)?(.*)$/.exec(version) ?? [];
  const dash = rest.lastIndexOf('-');
  return dash < 0 ? [epoch, rest, ''] : [epoch, rest.slice(0, dash), rest.slice(dash + 1)];
}

/** A tilde comes before the end of the text, and letters come before all other characters. */
function weight(character: string | undefined): number {
  if (character === undefined) return 0;
  if (character === '~') return -1;
  return character.charCodeAt(0) + (/[A-Za-z]/.test(character) ? 0 : 256);
}

function comparePart(left: string, right: string): number {
  const [lefts = [], rights = []] = [left, right].map((text) => [...text.matchAll(/(\D*)(\d*)/g)]);
  for (let index = 0; index < Math.max(lefts.length, rights.length); index++) {
    const [, leftText = '', leftDigits = ''] = lefts[index] ?? [];
    const [, rightText = '', rightDigits = ''] = rights[index] ?? [];
    for (let place = 0; place < Math.max(leftText.length, rightText.length); place++) {
      const order = weight(leftText[place]) - weight(rightText[place]);
      if (order !== 0) return order;
    }
    const order = Number(BigInt(leftDigits) - BigInt(rightDigits));
    if (order !== 0) return order;
  }
  return 0;
}

export function compareVersions(left: string, right: string): number {
  const rights = parts(right);
  return parts(left).reduce((order, part, index) => order || comparePart(part, rights[index] ?? ''), 0);
}

export const DPKG_RULES: Rules = {
  compare: compareVersions,
  // Unlike rpm's, a capability without a version meets no need that has one.
  satisfies: ({ version }, needed) =>
    !needed.relation ||
    (version !== undefined && allows(needed.relation, compareVersions(version, needed.version ?? ''))),
  preferred: ['mawk', 'debconf', 'dbus', 'libpam-systemd', 'systemd', 'systemd-sysv', 'openssl'],
};
