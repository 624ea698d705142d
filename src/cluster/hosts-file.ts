import { isIPv6 } from 'node:net';
import type { CheckContext } from '../engine/context.js';
import type { Resource } from '../engine/task.js';
import { fileState, pathExists } from '../facts/files.js';
import { yesOrNo } from '../facts/system.js';
import { wordsOf } from '../facts/text.js';
import type { Host } from '../inventory/model.js';
import { lazily } from '../resources/compose.js';
import { commentedOut } from '../resources/file.js';
import { block } from '../resources/shared-file.js';
import { sh } from '../ssh/script.js';

const HOSTS = '/etc/hosts';
const LOOPBACK = /^(127\.|::1$)/;
/** Debian's installer and cloud-init give a host's own names this address. */
const OWN_NAMES = '127.0.1.1';
/** When cloud-init writes the file anew at every boot, it names its template there. */
const CLOUD_INIT_TEMPLATE = /^#.* (\/etc\/cloud\/templates\/hosts\.\w+\.tmpl)/m;

/** cloud-init then puts the host's name back on a loopback line at every boot. */
const cloudInitKeepsLoopback = yesOrNo(
  'whether cloud-init keeps a loopback line',
  sh`
    grep -qsE '^ *"?manage_etc_hosts"? *: *.?localhost' \
      /etc/cloud/cloud.cfg /etc/cloud/cloud.cfg.d/*.cfg /var/lib/cloud/instance/*cloud-config.txt || false`,
  true,
  false,
);

/** An owner may have shortened the template's header, so that it no longer gives its own name. */
function templatesOf(hostsFile: string): string[] {
  const named = CLOUD_INIT_TEMPLATE.exec(hostsFile)?.[1];
  if (named) return [named];
  const families = /^#.*manage_etc_hosts/m.test(hostsFile) ? ['redhat', 'debian'] : [];
  return families.map((family) => `/etc/cloud/templates/hosts.${family}.tmpl`);
}

type Addresses = ReadonlyMap<string, string>;

/** A block of /etc/hosts with these names and addresses. With none, there is no block. */
export function hostsEntries(
  name: string,
  wanted: Addresses | ((context: CheckContext) => Promise<Addresses>),
): Resource {
  return lazily(async (context) => {
    const { read, host } = context;
    const [addresses, current] = await Promise.all([
      typeof wanted === 'function' ? wanted(context) : wanted,
      read(fileState(HOSTS)),
    ]);
    const text = current?.content.toString() ?? '';
    const templates = templatesOf(text);
    const mended = (line: string): string => withoutConflicts(withOwnAddress(line, host), addresses);
    const isContested = (line: string): boolean => namesOnLoopback(line, host) && mended(line) !== line;
    const [areThere, keepsLoopback] = await Promise.all([
      Promise.all(templates.map((path) => read(pathExists(path)))),
      text.split('\n').some(isContested) && read(cloudInitKeepsLoopback),
    ]);

    const content = [...addresses].map(([known, address]) => `${address} ${known}\n`).join('') || null;
    const otherLines = (line: string): string => (keepsLoopback && isContested(line) ? line : mended(line));
    const paths = [HOSTS, ...templates.filter((_, index) => areThere[index])];
    return paths.map((path) => block({ path, name, content, otherLines }));
  });
}

function partsOf(line: string): { address: string; names: string[]; rest: string } {
  const [, entry = '', rest = ''] = /^([^#]*?)(\s*(?:#.*)?)$/s.exec(line) ?? [];
  const [address = '', ...names] = wordsOf(entry);
  return { address, names, rest };
}

function namesOnLoopback(line: string, host: Host): boolean {
  const { address, names } = partsOf(line);
  return LOOPBACK.test(address) && names.some((name) => name.toLowerCase() === host.name);
}

/** A line such as `127.0.1.1 node1.example.com node1` gets the real address, as `hostname -f` answers from it. */
export function withOwnAddress(line: string, host: Pick<Host, 'name' | 'address'>): string {
  const { address, names } = partsOf(line);
  const [full = '', short = '', ...more] = names.map((name) => name.toLowerCase());
  const isOwn = short === '{{hostname}}' || (short === host.name && full.startsWith(`${short}.`));
  return address === OWN_NAMES && isOwn && more.length === 0 ? line.replace(OWN_NAMES, host.address) : line;
}

/** Takes our names off a line that gives them another address, such as the loopback address of installers and Vagrant. */
export function withoutConflicts(line: string, addresses: Addresses): string {
  const { address, names, rest } = partsOf(line);
  if (LOOPBACK.test(address) && names.some((name) => name.includes('{{hostname}}'))) return commentedOut(line);
  if (isIPv6(address) && address !== '::1') return line;
  const kept = names.filter((name) => (addresses.get(name.toLowerCase()) ?? address) === address);
  if (kept.length === names.length) return line;
  return kept.length > 0 ? `${address} ${kept.join(' ')}${rest}` : commentedOut(line);
}
