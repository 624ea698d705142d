import { namedFact, type Fact, type FactOutput } from '../../engine/fact.js';
import { linesOf } from '../../facts/text.js';
import { sh } from '../../ssh/script.js';
import { meetsVersion, type Versions } from '../platform.js';

export interface DpkgPackage {
  /** With `:ARCH` if it is of another architecture than the host's. */
  readonly name: string;
  /** As dpkg has it, with epoch and revision. */
  readonly version: string;
  readonly held: boolean;
  /** dpkg was stopped, or failed, before it had set the package up. */
  readonly unfinished: boolean;
  /** It was stopped while it unpacked the files, so only the package itself can mend it. */
  readonly damaged: boolean;
  readonly provides: readonly string[];
}

export interface DpkgState {
  readonly architecture: string;
  readonly installed: ReadonlyMap<string, DpkgPackage>;
  /** A hold can also keep a package from being installed. */
  readonly held: readonly string[];
}

// Other families may have a dpkg program too, but it does not manage them. Without a pattern, dpkg leaves out what is
// held and not installed.
const QUERY = sh`
  [[ $(</etc/os-release) =~ (^|$'\n')ID(_LIKE)?=[^$'\n']*(debian|ubuntu) ]] && command -v apt-get >/dev/null || exit 3
  dpkg --print-architecture &&
    dpkg-query -W -f '\${Package}\t\${Architecture}\t\${Status}\t\${Version}\t\${Provides}\n' '*'`;

function parse({ code, stdout }: FactOutput): DpkgState | undefined {
  if (code === 3) return undefined;
  const [architecture = '', ...lines] = linesOf(stdout);
  const rows = lines.map((line) => {
    const [bare = '', arch = '', status = '', version = '', provided = ''] = line.split('\t');
    const [wish, flag, state = ''] = status.split(' ');
    return {
      name: ['', 'all', architecture].includes(arch) ? bare : `${bare}:${arch}`,
      version,
      held: wish === 'hold',
      unfinished: flag !== 'ok' || state !== 'installed',
      damaged: flag !== 'ok' || state === 'half-installed',
      provides: provided.split(',').flatMap((one) => /[^\s(]+/.exec(one)?.[0] ?? []),
      isThere: version !== '' && !['not-installed', 'config-files'].includes(state),
    };
  });
  return {
    architecture,
    installed: new Map(rows.flatMap(({ isThere, ...row }) => (isThere ? [[row.name, row]] : []))),
    held: rows.filter(({ held }) => held).map(({ name }) => name),
  };
}

export const dpkgState: Fact<DpkgState | undefined> = namedFact("dpkg's packages", QUERY, parse, { codes: [0, 3] });

/** An unfinished package counts, as a node that lost power in an upgrade still has its kubelet from a package. */
export const debPackages: Fact<Versions | undefined> = {
  ...dpkgState,
  parse(output) {
    const installed = dpkgState.parse(output)?.installed;
    return installed && new Map([...installed].map(([name, { version }]) => [name, makersVersion(version)]));
  },
};

/** provision asks for some packages by the name of their program. */
export function debianName(name: string): string {
  return name === 'xz' ? 'xz-utils' : name;
}

function upstreamPart(version: string): string {
  return version.replace(/^\d+:/, '').replace(/-[^-]*$/, '');
}

/** `5:28.0.1-1~debian.12~bookworm` is 28.0.1, and `4.6+dfsg-2` is 4.6. */
export function makersVersion(version: string): string {
  return upstreamPart(version).replace(/\+.*|[~.](dfsg|ds).*/, '');
}

export function fitsVersion(version: string, wanted: string | undefined): boolean {
  return meetsVersion(makersVersion(version), wanted) || upstreamPart(version) === wanted;
}

/** Whether files that the package lists as documentation are missing, as `path-exclude` leaves them out. */
export function lacksDocs(name: string): Fact<boolean> {
  const script = sh`
    files=$(dpkg-query -L -- ${name}) || exit
    while IFS= read -r path; do
      case $path in /usr/share/doc/* | /usr/share/man/* | /usr/share/info/*) [ -e "$path" ] || [ -L "$path" ] || echo "$path" ;; esac
    done <<<"$files"`;
  return namedFact(`documentation of ${name}`, script, ({ stdout }) => stdout !== '');
}
