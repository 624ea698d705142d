import { meetsVersion } from '../platform/platform.js';

export const DEFAULT_VERSION = '1.36';
export const OLDEST_MINOR = 31;
/** The newest minor whose kubeadm config and host requirements this release knows. */
export const NEWEST_MINOR = 37;

/** The first minor whose kubeadm brings etcd 3.7. */
export const ETCD_3_7_MINOR = 37;

/** 34, for `1.34` and `1.34.3` alike. */
export function minorOf(version: string): number {
  return Number(version.split('.')[1]);
}

/** The tag that kubeadm expects of the pause image. */
export function pauseTag(version: string): string {
  const minor = minorOf(version);
  if (minor >= 36) return '3.10.2';
  return minor >= 34 ? '3.10.1' : '3.10';
}

/** `1.34.3` of `v1.34.3+build`, and of an image with that tag. */
export function versionIn(text: string | undefined): string | undefined {
  return /(?:^|:)v?(\d+\.\d+\.\d+)[^:/]*(?:@.*)?$/.exec(text ?? '')?.[1];
}

/** A wanted that is a minor alone is met by any of its patches. */
export function isBehind(version: string | undefined, wanted: string): boolean {
  return version !== undefined && !meetsVersion(version, wanted) && compareVersions(version, wanted) < 0;
}

export function isAhead(version: string | undefined, wanted: string): boolean {
  return version !== undefined && !meetsVersion(version, wanted) && compareVersions(version, wanted) > 0;
}

let byNumbers: Intl.Collator | undefined;

export function compareVersions(a: string, b: string): number {
  return a === b ? 0 : (byNumbers ??= new Intl.Collator('en', { numeric: true })).compare(a, b);
}
