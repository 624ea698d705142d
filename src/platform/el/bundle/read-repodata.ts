// Reads the XML that createrepo writes. It is streamed, as the list of a large repository unpacks to a gigabyte.
import { SaxesParser } from 'saxes';
import type { Capability, Relation } from '../../offline/entry.js';
import { DEPENDENCY_KINDS, emptyHeader, UNUSED_CAPABILITIES, type Header } from './package.js';
import { formatEvr } from './version.js';

type Bytes = AsyncIterable<Uint8Array>;
type Attributes = Readonly<Partial<Record<string, string>>>;

/** A file of a repository. `path` starts at the repository's URL. */
export interface Located {
  path: string;
  checksum?: { readonly algorithm: string; readonly hex: string };
  size?: number;
}

export interface Listed extends Header, Located {
  installedSize: number;
}

export const RELATIONS: Readonly<Record<string, Relation>> = { LT: '<', LE: '<=', EQ: '=', GE: '>=', GT: '>' };

interface Visitor {
  readonly open?: (tag: string, attributes: Attributes) => void;
  readonly close: (tag: string, attributes: Attributes, text: string) => void;
}

async function walk(bytes: Bytes, { open, close }: Visitor): Promise<void> {
  const [parser, decoder] = [new SaxesParser({ xmlns: false, position: false }), new TextDecoder()];
  let text = '';
  parser.on('opentag', ({ name, attributes }) => {
    text = '';
    open?.(name, attributes);
  });
  parser.on('text', (more) => (text += more));
  parser.on('closetag', ({ name, attributes }) => close(name, attributes, text));
  for await (const chunk of bytes) parser.write(decoder.decode(chunk, { stream: true }));
  parser.close();
}

/** A piece of a string keeps the whole of it in memory, and a copy does not. */
const copyOf = (text = ''): string => Buffer.from(text).toString();

function checksumOf({ type = '' }: Attributes, text: string): Located['checksum'] {
  return { algorithm: type === 'sha' ? 'sha1' : copyOf(type), hex: copyOf(text.trim().toLowerCase()) };
}

function evrOf({ epoch, ver = '', rel }: Attributes): string {
  return formatEvr({ epoch: epoch || '0', version: ver, release: rel });
}

/** The files that repomd.xml names, by their type. */
export async function readRepomd(bytes: Bytes): Promise<Map<string, Located>> {
  const files = new Map<string, Located>();
  let file: Located = { path: '' };
  await walk(bytes, {
    close(tag, attributes, text) {
      if (tag === 'location') file.path = attributes['href'] ?? '';
      else if (tag === 'checksum') file.checksum = checksumOf(attributes, text);
      else if (tag === 'size') file.size = Number(text);
      else if (tag === 'data') {
        files.set(attributes['type'] ?? '', file);
        file = { path: '' };
      }
    },
  });
  return files;
}

/** The packages of primary.xml that `keep` wants. */
export async function readPrimary(bytes: Bytes, keep: (listed: Listed) => boolean = () => true): Promise<Listed[]> {
  const blank = (): Listed => ({ ...emptyHeader(), path: '', installedSize: 0 });
  const packages: Listed[] = [];
  // Thousands of packages name the same capabilities, so each is kept once.
  const known = new Map<string, Capability>();
  const capability = (attributes: Attributes): Capability => {
    const relation = RELATIONS[attributes['flags'] ?? ''];
    const key = `${attributes['name']}\n${relation ? `${relation}\n${evrOf(attributes)}` : ''}`;
    const found = known.get(key);
    if (found) return found;
    const copy = copyOf(key);
    const [name = '', , version] = copy.split('\n');
    const made = relation ? { name, relation, version } : { name };
    known.set(copy, made);
    return made;
  };
  let listed = blank();
  let list: Capability[] | undefined;
  await walk(bytes, {
    open(tag, attributes) {
      if (tag !== 'rpm:entry') {
        const kind = DEPENDENCY_KINDS.find((one) => tag === `rpm:${one}`);
        list = kind && listed[kind];
      } else if (!UNUSED_CAPABILITIES.some((start) => attributes['name']?.startsWith(start))) {
        list?.push(capability(attributes));
      }
    },
    close(tag, attributes, text) {
      if (tag === 'name' || tag === 'arch') listed[tag] = copyOf(text);
      else if (tag === 'version') listed.evr = copyOf(evrOf(attributes));
      else if (tag === 'checksum') listed.checksum = checksumOf(attributes, text);
      else if (tag === 'location') listed.path = copyOf(attributes['href']);
      else if (tag === 'file') listed.files.push(capability({ name: text }).name);
      else if (tag === 'size') {
        listed.size = Number(attributes['package']) || undefined;
        listed.installedSize = Number(attributes['installed']) || 0;
      } else if (tag === 'package') {
        if (keep(listed)) packages.push(listed);
        listed = blank();
      }
    },
  });
  return packages;
}

/** primary.xml has only the files in /etc and in bin folders. This adds those of `paths` that filelists.xml has. */
export async function addFiles(bytes: Bytes, packages: readonly Listed[], paths: ReadonlySet<string>): Promise<void> {
  const byChecksum = new Map(packages.map((listed) => [listed.checksum?.hex, listed]));
  let owner: Listed | undefined;
  await walk(bytes, {
    open: (tag, attributes) => void (tag === 'package' && (owner = byChecksum.get(attributes['pkgid']))),
    close: (tag, _, text) => void (tag === 'file' && paths.has(text) && owner?.files.push(copyOf(text))),
  });
}
