// The systems with apt that the lab can run. Debian is itself, and Ubuntu is a stand-in that is built from Debian.
import type { Os } from '../host/os-release.js';

/** One suite of the OS's own repositories. */
export interface Source {
  url: string;
  suite: string;
  pocket: 'release' | 'updates' | 'security';
  components: string[];
  /** The fields of its Release file by which pins and unattended-upgrades know it. */
  release: Record<string, string>;
}

export interface AptSystem {
  id: 'debian' | 'ubuntu';
  version: string;
  codename: string;
  /** The Debian release whose packages it has. */
  base: 'bookworm' | 'trixie';
  sources: [release: Source, updates: Source, security: Source];
  /** Its installer writes the sources in the deb822 format. */
  hasDeb822: boolean;
  hasResolved: boolean;
  /** sudo-rs and uutils take the place of sudo and coreutils. */
  hasRustTools: boolean;
}

const sourcesOf = (source: (pocket: Source['pocket']) => Source): AptSystem['sources'] => [
  source('release'),
  source('updates'),
  source('security'),
];

const suffixOf = (pocket: Source['pocket']): string => (pocket === 'release' ? '' : `-${pocket}`);

function debian(version: string, codename: AptSystem['base'], status: string): AptSystem {
  const sources = sourcesOf((pocket) => {
    const [suite, isSecurity] = [codename + suffixOf(pocket), pocket === 'security'];
    return {
      url: `http://deb.debian.org/${isSecurity ? 'debian-security' : 'debian'}`,
      suite,
      pocket,
      components: ['main'],
      release: {
        Origin: 'Debian',
        Label: isSecurity ? 'Debian-Security' : 'Debian',
        Suite: status + suffixOf(pocket),
        Version: version,
        Codename: suite,
      },
    };
  });
  const features = { hasDeb822: Number(version) >= 13, hasResolved: false, hasRustTools: false };
  return { id: 'debian', version, codename, base: codename, sources, ...features };
}

function ubuntu(version: string, codename: string, base: AptSystem['base']): AptSystem {
  const sources = sourcesOf((pocket) => {
    const suite = codename + suffixOf(pocket);
    return {
      url: `http://${pocket === 'security' ? 'security' : 'archive'}.ubuntu.com/ubuntu`,
      suite,
      pocket,
      components: ['main', 'restricted', 'universe', 'multiverse'],
      release: { Origin: 'Ubuntu', Label: 'Ubuntu', Suite: suite, Version: version, Codename: codename },
    };
  });
  const features = { hasDeb822: Number(version) >= 24, hasResolved: true, hasRustTools: Number(version) >= 26 };
  return { id: 'ubuntu', version, codename, base, sources, ...features };
}

const SYSTEMS = [
  debian('12', 'bookworm', 'oldstable'),
  debian('13', 'trixie', 'stable'),
  ubuntu('22.04', 'jammy', 'bookworm'),
  ubuntu('24.04', 'noble', 'trixie'),
  ubuntu('26.04', 'resolute', 'trixie'),
];

export const aptSystemOf = (os: Os): AptSystem | undefined =>
  SYSTEMS.find(({ id, version }) => id === os.id && version === os.version);
