import type { CheckContext } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import type { Resource } from '../../engine/task.js';
import { wordsOf } from '../../facts/text.js';
import { isRewritten, lazily } from '../../resources/compose.js';
import type { RepoSpec } from '../platform.js';
import { aptSource, sourcePath, type SourceSpec } from './source.js';
import { sourceFiles, sourcesIn, splitLogin } from './sources.js';

/** The options of sources.list(5) that no key of `repo` sets. */
const OPTIONS = [
  ...['Types', 'Architectures', 'Languages', 'Targets', 'PDiffs', 'By-Hash', 'InRelease-Path', 'Snapshot'],
  ...['Check-Valid-Until', 'Valid-Until-Min', 'Valid-Until-Max', 'Check-Date', 'Date-Max-Future'],
];

function problemOf({ id, filename = id, baseurl, suites = [], components = [], exclude }: RepoSpec): string | false {
  const isFlat = suites.some((suite) => suite.endsWith('/'));
  if (suites.length === 0) return 'it needs `suites`, such as bookworm, or / for a flat repository';
  if (exclude) return '`exclude` is for dnf; use a pin in /etc/apt/preferences.d';
  if (/\$(releasever|basearch)/.test(baseurl)) return 'apt does not know $releasever or $basearch';
  if (!/^[a-z][\w+]*:\S+$/.test(baseurl)) return '`baseurl` must be one URL';
  if (!/^\w[\w.-]*$/.test(filename)) return 'apt reads only files whose names have letters, digits and . _ -';
  if (isFlat) return components.length > 0 && 'a suite that ends in / takes no `components`';
  return components.length === 0 && 'it needs `components`, such as main';
}

function sourceOf(spec: RepoSpec): SourceSpec {
  const { id, filename = id, baseurl, gpgcheck = true, enabled = true } = spec;
  const fail = (problem: string): never => {
    throw new StepError(`the repository ${id} does not fit this host, which uses apt: ${problem}`, {
      hint: 'If it is meant for other hosts, give its task a `when`, or its play other `hosts`.',
    });
  };
  const problem = problemOf(spec);
  if (problem) fail(problem);

  const [ofSource, ofKey] = [splitLogin(baseurl), splitLogin(spec.gpgkey ?? '')];
  const [inUrl, gpgkey] = [ofSource.username === undefined ? ofKey : ofSource, ofKey.uri];
  const { username = inUrl.username, password = inUrl.password ?? '', ...options } = spec.options ?? {};
  const named = Object.entries(options).map(([name, value]) => {
    const known = OPTIONS.find((option) => option.toLowerCase() === name.toLowerCase());
    return [known ?? fail(`apt has no option ${name}`), value] as const;
  });
  const onHost = /^(?:file:\/*)?(\/.*)/.exec(gpgkey)?.[1];
  if (gpgkey && !onHost && !/^https?:\/\/\S+$/.test(gpgkey)) fail('`gpgkey` must be one URL, or a path on the host');
  return {
    id: filename,
    uri: ofSource.uri,
    fields: {
      Suites: spec.suites?.join(' '),
      Components: spec.components?.join(' '),
      Enabled: enabled ? undefined : 'no',
      Trusted: gpgcheck ? undefined : 'yes',
      'X-Repolib-Name': spec.description,
      ...Object.fromEntries(named),
      'Signed-By': onHost,
    },
    key: gpgkey && !onHost ? { url: gpgkey, path: `/etc/apt/keyrings/provision-${filename}.gpg` } : undefined,
    login: username === undefined ? undefined : { username, password },
    secret: spec.secret,
  };
}

/** Two entries for one repository that trust different keys stop all of apt. */
async function requireNoRival(context: CheckContext, { id, uri, fields, key }: SourceSpec): Promise<void> {
  const plain = (text: string): string => splitLogin(text).uri.replace(/^https?|\/+$/g, '');
  const suites = wordsOf(fields['Suites'] ?? '');
  const rivals = (await context.read(sourceFiles))
    .flatMap(sourcesIn)
    .filter(
      (other) =>
        other.path !== sourcePath(id) &&
        other.uris.map(plain).includes(plain(uri)) &&
        wordsOf(other.fields['suites'] ?? '').some((suite) => suites.includes(suite)) &&
        (other.fields['signed-by'] !== (key?.path ?? fields['Signed-By']) ||
          other.fields['trusted'] !== fields['Trusted']),
    );
  for (const { path } of fields['Enabled'] === 'no' ? [] : rivals) {
    if (await isRewritten(context, path)) continue;
    throw new Refusal(`${path} has the repository ${id} already, with another key, and both would stop apt`, {
      hint: 'Remove that entry in an earlier task, or leave this one out.',
    });
  }
}

/** A playbook's `repo`. */
export function aptRepo(spec: RepoSpec): Resource {
  return lazily(async (context) => {
    const source = sourceOf(spec);
    await requireNoRival(context, source);
    return [aptSource(source)];
  });
}
