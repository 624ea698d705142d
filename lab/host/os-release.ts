/** What a host says that it is. Those in lab/apt/systems.ts have apt, and every other is the same Debian dressed as EL. */
export interface Os {
  id: string;
  version: string;
  /** It runs sshd in place of systemd, so that hundreds fit on a machine. It has no services and cannot reboot. */
  sshdOnly?: boolean;
}

export const DEFAULT_OS: Os = { id: 'centos', version: '9' };
export const SSHD_ONLY: Os = { ...DEFAULT_OS, sshdOnly: true };

const FAMILY: Record<string, { name: string; like: string }> = {
  centos: { name: 'CentOS Stream', like: 'rhel fedora' },
  rocky: { name: 'Rocky Linux', like: 'rhel centos fedora' },
  almalinux: { name: 'AlmaLinux', like: 'rhel centos fedora' },
  rhel: { name: 'Red Hat Enterprise Linux', like: 'fedora' },
  ol: { name: 'Oracle Linux Server', like: 'fedora' },
};

/** Reads a name such as rocky:9.5. */
export function parseOs(text: string): Os {
  const [, id, version] = /^([a-z]+):(\d[\d.]*)$/.exec(text) ?? [];
  if (id && version) return { id, version };
  throw new Error(`"${text}" is not an id and a version, such as rocky:9.5 or debian:13.`);
}

export const majorOf = (os: Os): number => Number.parseInt(os.version);

/** The files by which programs tell the OS, by path. */
export function releaseFiles(os: Os): Record<string, string> {
  const member = FAMILY[os.id];
  const name = os.id === 'centos' && majorOf(os) === 7 ? 'CentOS Linux' : (member?.name ?? os.id);
  const fields = {
    NAME: name,
    VERSION: os.version,
    ID: os.id,
    VERSION_ID: os.version,
    PRETTY_NAME: `${name} ${os.version}`,
    ...(member && { ID_LIKE: member.like, PLATFORM_ID: `platform:el${majorOf(os)}` }),
  };
  return {
    'usr/lib/os-release': Object.entries(fields)
      .map(([key, value]) => `${key}="${value}"\n`)
      .join(''),
    'etc/dnf/vars/releasever': `${majorOf(os)}\n`,
    ...(member && {
      'etc/redhat-release': `${name} release ${os.version}\n`,
      'etc/rpm/macros.dist': `%rhel ${majorOf(os)}\n%dist .el${majorOf(os)}\n`,
    }),
  };
}
