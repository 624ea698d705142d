// The rules that the `ufw` command manages, and the names that it knows for ports.
import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { linesOf, wordsOf } from './text.js';

/** What a rule is for, in ufw's own words. */
export interface Service {
  /** Such as `tcp`, or `any`. */
  readonly protocol: string;
  /** Such as `80`, `80,443`, `6000:6010` or `any`. */
  readonly ports: string;
  /** The application profile that it comes from. */
  readonly app?: string;
}

export interface IncomingRule extends Service {
  readonly action: string;
  /** `log` or `log-all`. */
  readonly log?: string;
  readonly source: string;
  readonly destination: string;
  /** It holds only for one interface, or for some source ports. */
  readonly conditional: boolean;
}

/** From user.rules or user6.rules, where ufw notes each rule in a comment, and reads only that back. */
export function incomingRules(lines: readonly string[]): IncomingRule[] {
  return lines.flatMap((line): IncomingRule[] => {
    const fields = wordsOf(/^### tuple ###(.*?)(?: comment=.*)?$/.exec(line)?.[1] ?? '');
    const [verb = '', protocol = '', ports = '', destination = '', sourcePorts, source] = fields;
    const way = fields.length % 2 === 1 ? (fields.at(-1) ?? '') : 'in';
    if (!source || verb.startsWith('route:') || !way.startsWith('in')) return [];
    const [action = '', log] = verb.split('_');
    const app = fields.length >= 8 && fields[6] !== '-' ? fields[6]?.replaceAll('%20', ' ') : undefined;
    return [
      { action, log, protocol, ports, app, source, destination, conditional: way !== 'in' || sourcePorts !== 'any' },
    ];
  });
}

export interface ServiceNames {
  /** From /etc/services, which ufw tries first. */
  readonly standard: ReadonlyMap<string, Service>;
  /** By their names in lower case. */
  readonly profiles: ReadonlyMap<string, readonly Service[]>;
}

function standardServices(text: string): Map<string, Service> {
  const services = new Map<string, Service>();
  for (const line of linesOf(text)) {
    const [name = '', number = '', ...aliases] = wordsOf(line.replace(/#.*/, ''));
    const [ports = '', protocol = ''] = number.split('/');
    for (const one of ['tcp', 'udp'].includes(protocol) ? [name, ...aliases] : []) {
      const known = services.get(one) ?? { protocol, ports };
      services.set(one, known.protocol === protocol ? known : { ...known, protocol: 'any' });
    }
  }
  return services;
}

function profilesIn(text: string): Map<string, Service[]> {
  const sections = text.split(/^(?=\[)/m).flatMap((section) => {
    const [app, list] = [/^\[(.+)\]/.exec(section)?.[1], /^ports\s*[=:]\s*(\S+)/im.exec(section)?.[1]];
    if (!app || !list) return [];
    const services = list.split('|').map((entry): Service => {
      const [ports = '', protocol = 'any'] = entry.split('/');
      return { protocol, ports, app };
    });
    return [[app.toLowerCase(), services] as const];
  });
  return new Map(sections);
}

/** ufw passes over the copies that editors and package managers leave. */
export const ufwServices: Fact<ServiceNames> = namedFact(
  "ufw's services",
  sh`
    set -e
    [ ! -e /etc/services ] || cat /etc/services
    printf '\0'
    for file in /etc/ufw/applications.d/*; do
      case $file in *.dpkg-new | *.dpkg-old | *.dpkg-dist | *.rpmnew | *.rpmsave | *~) continue ;; esac
      [ ! -f "$file" ] || { cat "$file"; echo; }
    done`,
  ({ stdout }) => {
    const [standard = '', profiles = ''] = stdout.split('\0');
    return { standard: standardServices(standard), profiles: profilesIn(profiles) };
  },
);
