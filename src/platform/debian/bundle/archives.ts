// The repositories from which a bundle takes a release's packages.
import type { Login } from '../../../bundle/collector.js';
import { wordsOf } from '../../../facts/text.js';
import { InputError } from '../../../inventory/errors.js';
import { Secret } from '../../../inventory/secret.js';
import { readTextFile } from '../../../inventory/text-file.js';
import type { CatalogRequest } from '../../offline/offline.js';
import { systemName, type DebianRelease } from '../releases.js';
import { splitLogin, sourcesIn } from '../sources.js';
import { dockerSource, kubernetesSource, type VendorSource } from '../vendors.js';

export interface Archive {
  readonly id: string;
  /** Without a trailing slash. */
  readonly url: string;
  /** For the bundle and for messages, in place of a user's URL, whose path may hold a token. */
  readonly shownAs?: string;
  readonly suite: string;
  readonly components: readonly string[];
  readonly login?: Login;
  /** Where its key is fetched from, or read on this machine. Without either, the host's keyring of its OS counts. */
  readonly keyUrl?: string;
  readonly keyFile?: string;
}

function osArchives({ id, codename }: DebianRelease, architecture: string): Archive[] {
  return ['', '-updates', '-security'].map((pocket) => {
    const [suite, isSecurity] = [codename + pocket, pocket === '-security'];
    if (id === 'debian') {
      return { id: suite, url: `http://deb.debian.org/debian${isSecurity ? pocket : ''}`, suite, components: ['main'] };
    }
    const forAmd64 = `http://${isSecurity ? 'security' : 'archive'}.ubuntu.com/ubuntu`;
    const url = architecture === 'x86_64' ? forAmd64 : 'http://ports.ubuntu.com/ubuntu-ports';
    return { id: suite, url, suite, components: ['main', 'universe'] };
  });
}

/** From a file of the user's, as a host would have it in /etc/apt. */
async function listedArchives(path: string): Promise<Archive[]> {
  const text = (await readTextFile(path)).replace(/\r\n?/g, '\n');
  const sources = sourcesIn({ path: /^Types:/im.test(text) ? '.sources' : '.list', text });
  const archives = sources
    .filter(({ fields }) => wordsOf(fields['types'] ?? '').includes('deb'))
    .flatMap(({ uris, fields }) => {
      const { uri, username, password = '' } = splitLogin(uris[0] ?? '');
      if (!/^https?:\/\//.test(uri) || !URL.canParse(uri))
        throw new InputError(`${path} has a source that is not at an http or https URL`);
      const key = fields['signed-by'];
      if (key !== undefined && !/^\/\S+$/.test(key))
        throw new InputError(`Signed-By in ${path} must be one file's path`);
      return wordsOf(fields['suites'] ?? '').map((suite) => ({
        url: uri.replace(/\/+$/, ''),
        shownAs: `${new URL(uri).origin}/`,
        suite,
        components: wordsOf(fields['components'] ?? ''),
        login: username === undefined ? undefined : { username, password: new Secret(password) },
        keyFile: /\/(debian|ubuntu)-archive-keyring\.(gpg|pgp)$/.test(key ?? '') ? undefined : key,
      }));
    });
  if (archives.length === 0) throw new InputError(`${path} has no source of the type deb that is switched on`);
  return archives.map((archive, index) => ({ ...archive, id: `os-${index + 1}` }));
}

export async function archivesFor(release: DebianRelease, request: CatalogRequest): Promise<Archive[]> {
  const { architecture, kubernetesMinor, mirrors } = request;
  const own = mirrors.deb.os?.[systemName(release)];
  const ofVendor = ({ vendor: { id }, uri, suite, components, key }: VendorSource): Archive => {
    return { id, url: uri.replace(/\/$/, ''), suite, components, login: mirrors.deb[id], keyUrl: key.url };
  };
  return [
    ofVendor(dockerSource(release, mirrors.deb.docker)),
    ...(kubernetesMinor === undefined ? [] : [ofVendor(kubernetesSource(kubernetesMinor, mirrors.deb.kubernetes))]),
    ...(own === undefined ? osArchives(release, architecture) : await listedArchives(own)),
  ];
}
