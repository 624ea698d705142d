// The repositories of a .repo file on this machine: Red Hat's CDN, a site's mirror or a mounted DVD.
import { dirname } from 'node:path';
import { InputError } from '../../../inventory/errors.js';
import { Secret } from '../../../inventory/secret.js';
import { readTextFile, resolvePath } from '../../../inventory/text-file.js';
import type { CatalogRequest } from '../../offline/offline.js';
import type { Source } from './sources.js';

type Section = Partial<Record<string, string>>;

function sectionsOf(text: string, file: string): Map<string, Section> {
  const sections = new Map<string, Section>();
  let section: Section | undefined;
  let last: string | undefined;
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    if (/^\s*([#;]|$)/.test(line)) continue;
    const [, id] = /^\s*\[([\w.:-]+)\]\s*([#;].*)?$/.exec(line) ?? [];
    const [, key, value = ''] = /^\s*(\w+)\s*=(.*)$/.exec(line) ?? [];
    if (id) {
      [section, last] = [{}, undefined];
      if (!sections.has(id)) sections.set(id, section);
    } else if (section && key) section[(last = key)] = value.trim();
    else if (section && last && /^\s/.test(line)) section[last] = `${section[last]} ${line.trim()}`;
    else throw new InputError(`${file}:${index + 1}: expected a [repository], or a setting of one`);
  }
  return sections;
}

export async function sourcesIn(
  file: string,
  { os, architecture }: Pick<CatalogRequest, 'os' | 'architecture'>,
): Promise<Source[]> {
  const variables: Section = {
    releasever: String(os.major),
    stream: `${os.major}-stream`,
    basearch: architecture,
    arch: architecture,
  };
  const sourceOf = ([id, section]: [string, Section]): Source => {
    const fault = (what: string): InputError => new InputError(`the repository ${id} in ${file} ${what}`);
    const setting = (key: string): string | undefined =>
      section[key]?.replace(/\$(?:\{(\w+)\}|(\w+))/g, (whole, braced?: string, bare?: string) => {
        const name = braced ?? bare ?? '';
        const value = process.env[`DNF_VAR_${name}`] ?? variables[name];
        if (value === undefined && key !== 'password') throw fault(`uses ${whole}: set DNF_VAR_${name} to its value`);
        return value ?? whole;
      }) || undefined;
    const urls = (key: string): URL[] =>
      (setting(key)?.match(/[^\s,]+/g) ?? []).map((url) => {
        if (/^(https?|file):/.test(url) && URL.canParse(url)) return new URL(url);
        throw fault(`has a ${key} that is no http, https or file URL`);
      });
    const path = (key: string): string | undefined => {
      const value = setting(key);
      return value && resolvePath(dirname(file), value);
    };

    const [[base], keys] = [urls('baseurl'), urls('gpgkey')];
    if (!base) throw fault('has no baseurl. A mirrorlist or metalink is not followed: give one mirror as baseurl');
    if (keys.length === 0) throw fault('has no gpgkey, and the hosts check the signature of every package');
    const username = setting('username') ?? decodeURIComponent(base.username);
    const password = setting('password') ?? decodeURIComponent(base.password);
    const tls = { certificate: path('sslclientcert'), key: path('sslclientkey'), ca: path('sslcacert') };
    const withoutLogin = ({ protocol, host, pathname, search }: URL): string =>
      `${protocol}//${host}${pathname}${search}`;
    return {
      id,
      url: withoutLogin(base),
      keys: keys.map(withoutLogin),
      shownAs: `${base.protocol}//${base.host}/`,
      ...(username && { login: { username, password: new Secret(password) } }),
      ...((tls.certificate ?? tls.ca) && { tls }),
    };
  };
  const sections = [...sectionsOf(await readTextFile(file), file)];
  const enabled = sections.filter(([id, { enabled = '1' }]) => id !== 'main' && !/^(0|false|no|off)$/i.test(enabled));
  if (enabled.length === 0) throw new InputError(`${file} has no enabled repository`);
  return enabled.map(sourceOf);
}
