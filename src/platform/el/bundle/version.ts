// rpm's order of versions, as in its rpmvercmp.c and rpmver.c.
import { allows, type Capability, type Rules } from '../../offline/entry.js';

export interface Evr {
  readonly epoch: string;
  readonly version: string;
  readonly release?: string;
}

export function parseEvr(text: string): Evr {
  const [, epoch, version = '', release] = /^(?:(\d*):)?(.*?)(?:-([^-]*))?$/s.exec(text) ?? [];
  return { epoch: epoch || '0', version, release: release || undefined };
}

export function formatEvr({ epoch, version, release }: Evr): string {
  return `${epoch === '0' ? '' : `${epoch}:`}${version}${release ? `-${release}` : ''}`;
}

/** From older to newer: a tilde, the end, a caret, letters, digits. */
function rank(segment: string | undefined): number {
  if (segment === undefined) return 1;
  return segment === '~' ? 0 : segment === '^' ? 2 : /\d/.test(segment) ? 4 : 3;
}

function compareSegments(left = '', right = ''): number {
  const [a, b] = /\d/.test(left) ? [BigInt(left), BigInt(right)] : [left, right];
  return a < b ? -1 : a > b ? 1 : 0;
}

export function rpmvercmp(left: string, right: string): number {
  const [a = [], b = []] = [left, right].map((text): string[] => text.match(/\d+|[a-zA-Z]+|[~^]/g) ?? []);
  for (let at = 0; at < Math.max(a.length, b.length); at++) {
    const order = Math.sign(rank(a[at]) - rank(b[at])) || compareSegments(a[at], b[at]);
    if (order !== 0) return order;
  }
  return 0;
}

function compareEvr(left: Evr, right: Evr): number {
  const order = rpmvercmp(left.epoch, right.epoch) || rpmvercmp(left.version, right.version);
  return order || (left.release && right.release ? rpmvercmp(left.release, right.release) : 0);
}

/** Both sides are ranges, which must overlap. A side without a version, or without a release, stands for any. */
function satisfies(provided: Capability, needed: Capability): boolean {
  if (!provided.relation || !needed.relation) return true;
  const [left, right] = [parseEvr(provided.version ?? ''), parseEvr(needed.version ?? '')];
  const order = compareEvr(left, right);
  if (order !== 0) return allows(needed.relation, order) || allows(provided.relation, -order);
  if (!left.release !== !right.release && allows(left.release ? needed.relation : provided.relation, 0)) return true;
  return [...provided.relation].some((sign) => needed.relation?.includes(sign));
}

export const rpmRules: Rules = {
  compare: (left, right) => compareEvr(parseEvr(left), parseEvr(right)),
  satisfies,
  // What a default installation has, where a shorter name provides the same.
  preferred: ['selinux-policy-targeted', 'glibc-minimal-langpack', 'iptables-nft', 'dbus-broker'],
};
