// A repository of some of another's packages, as createrepo would list them. The packages keep their makers' signatures.
import { gzipSync } from 'node:zlib';
import ejs from 'ejs';
import { sha256Of } from '../../../bundle/names.js';
import type { Capability } from '../../offline/entry.js';
import { DEPENDENCY_KINDS } from './package.js';
import { RELATIONS, type Listed } from './read-repodata.js';
import { parseEvr } from './version.js';

const NAMESPACE = 'http://linux.duke.edu/metadata';
export const PRIMARY = 'repodata/primary.xml.gz';

type Attributes = Readonly<Record<string, string | number | undefined>>;

/** `content` is text, or a list of elements. */
function element(tag: string, attributes: Attributes, content: string | readonly string[] = []): string {
  const pairs = Object.entries(attributes).map(([key, value]) =>
    value === undefined ? '' : ` ${key}="${ejs.escapeXML(String(value))}"`,
  );
  const inner = typeof content === 'string' ? ejs.escapeXML(content) : content.join('\n');
  return `<${tag}${pairs.join('')}${inner ? `>${inner}</${tag}>` : '/>'}`;
}

function versionOf(evr: string): Attributes {
  const { epoch, version, release } = parseEvr(evr);
  return { epoch, ver: version, rel: release };
}

function entry({ name, relation, version = '' }: Capability): string {
  const flags = Object.keys(RELATIONS).find((flag) => RELATIONS[flag] === relation);
  return element('rpm:entry', { name, flags, ...(relation && versionOf(version)) });
}

const filesOf = ({ files }: Listed): string[] => files.map((path) => element('file', {}, path));

function primaryOf(listed: Listed): string {
  const { name, arch, evr, checksum, size, installedSize, path } = listed;
  const kinds = DEPENDENCY_KINDS.filter((kind) => listed[kind].length > 0);
  return element('package', { type: 'rpm' }, [
    element('name', {}, name),
    element('arch', {}, arch),
    element('version', versionOf(evr)),
    element('checksum', { type: checksum?.algorithm, pkgid: 'YES' }, checksum?.hex),
    ...['summary', 'description'].map((tag) => element(tag, {}, name)),
    element('time', { file: 0, build: 0 }),
    element('size', { package: size, installed: installedSize, archive: installedSize }),
    element('location', { href: path }),
    element('format', {}, [
      ...kinds.map((kind) => element(`rpm:${kind}`, {}, listed[kind].map(entry))),
      ...filesOf(listed),
    ]),
  ]);
}

function filelistOf(listed: Listed): string {
  const { name, arch, evr, checksum } = listed;
  return element('package', { pkgid: checksum?.hex, name, arch }, [
    element('version', versionOf(evr)),
    ...filesOf(listed),
  ]);
}

/** The files of repodata/, by their paths. */
export function repodataOf(packages: readonly Listed[]): Map<string, Buffer> {
  const document = (root: string): Buffer => Buffer.from(`<?xml version="1.0" encoding="UTF-8"?>\n${root}\n`);
  const root = (tag: string, namespace: string, content: string[]): Buffer => {
    const attributes = {
      xmlns: `${NAMESPACE}/${namespace}`,
      'xmlns:rpm': `${NAMESPACE}/rpm`,
      packages: packages.length,
    };
    return document(element(tag, attributes, content));
  };
  const lists = Object.entries({
    primary: root('metadata', 'common', packages.map(primaryOf)),
    filelists: root('filelists', 'filelists', packages.map(filelistOf)),
  }).map(([type, xml]) => ({ type, xml, path: `repodata/${type}.xml.gz`, packed: gzipSync(xml) }));
  const data = lists.map(({ type, xml, path, packed }) =>
    element('data', { type }, [
      element('checksum', { type: 'sha256' }, sha256Of(packed)),
      element('open-checksum', { type: 'sha256' }, sha256Of(xml)),
      element('location', { href: path }),
      element('timestamp', {}, '1'),
      element('size', {}, String(packed.length)),
    ]),
  );
  return new Map([
    ['repodata/repomd.xml', document(element('repomd', { xmlns: `${NAMESPACE}/repo` }, data))],
    ...lists.map(({ path, packed }) => [path, packed] as const),
  ]);
}
