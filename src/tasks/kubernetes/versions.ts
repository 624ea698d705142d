export const DEFAULT_VERSION = '1.36';
export const OLDEST_MINOR = 31;
/** The newest minor whose kubeadm config and host requirements this release knows. */
export const NEWEST_MINOR = 37;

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
