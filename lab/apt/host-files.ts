import { GATEWAY } from '../network.js';
import type { AptSystem } from './systems.js';

/** What the installer of Debian or Ubuntu writes on a host, by path. */
export function aptHostFiles(system: AptSystem, hostname: string): Record<string, string> {
  const swap = system.id === 'ubuntu' ? '/swap.img\tnone\tswap\tsw\t0\t0' : '/dev/vda5 none swap sw 0 0';
  return {
    ...sourceFiles(system),
    ...(system.id === 'ubuntu' && ubuntuRelease(system)),
    ...(system.hasResolved && { 'etc/systemd/resolved.conf.d/lab.conf': `[Resolve]\nDNS=${GATEWAY}\n` }),
    'etc/fstab': `# systemd skips swap lines in a container, so this one is never used.\n${swap}\n`,
    // sudo would make this file at its first use, which a test would take for a change.
    'home/lab/.sudo_as_admin_successful': '',
    'etc/hostname': `${hostname}\n`,
    'etc/hosts': `127.0.0.1\tlocalhost
127.0.1.1\t${hostname}

# The following lines are desirable for IPv6 capable hosts
::1     localhost ip6-localhost ip6-loopback
ff02::1 ip6-allnodes
ff02::2 ip6-allrouters
`,
  };
}

function sourceFiles({ id, sources, hasDeb822 }: AptSystem): Record<string, string> {
  if (!hasDeb822) {
    const lines = sources.map(({ url, suite, components }) => `deb ${url} ${suite} ${components.join(' ')}\n`);
    return { 'etc/apt/sources.list': lines.join('') };
  }
  const stanzas = [...new Set(sources.map(({ url }) => url))].map((url) => {
    const here = sources.filter((source) => source.url === url);
    return `Types: deb
URIs: ${url}
Suites: ${here.map(({ suite }) => suite).join(' ')}
Components: ${here[0]?.components.join(' ')}
Signed-By: /usr/share/keyrings/${id}-archive-keyring.gpg
`;
  });
  return { [`etc/apt/sources.list.d/${id}.sources`]: stanzas.join('\n') };
}

function ubuntuRelease({ version, codename }: AptSystem): Record<string, string> {
  return {
    'usr/lib/os-release': `PRETTY_NAME="Ubuntu ${version} LTS"
NAME="Ubuntu"
VERSION_ID="${version}"
VERSION="${version} LTS"
VERSION_CODENAME=${codename}
ID=ubuntu
ID_LIKE=debian
UBUNTU_CODENAME=${codename}
`,
    'etc/lsb-release': `DISTRIB_ID=Ubuntu
DISTRIB_RELEASE=${version}
DISTRIB_CODENAME=${codename}
DISTRIB_DESCRIPTION="Ubuntu ${version} LTS"
`,
  };
}
