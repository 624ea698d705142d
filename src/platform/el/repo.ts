import { StepError } from '../../engine/errors.js';
import type { Resource } from '../../engine/task.js';
import { fileState } from '../../facts/files.js';
import { file, MANAGED_NOTE } from '../../resources/file.js';
import type { RepoSpec } from '../platform.js';

export function repoPath(filename: string): string {
  return `/etc/yum.repos.d/${filename}.repo`;
}

/** A repository file of our own. */
export function repo(spec: RepoSpec): Resource {
  const { id, filename = id, description = id, gpgcheck = true, enabled = true } = spec;
  const settings = Object.entries({
    name: description,
    baseurl: spec.baseurl,
    enabled: enabled ? '1' : '0',
    gpgcheck: gpgcheck ? '1' : '0',
    gpgkey: spec.gpgkey,
    exclude: spec.exclude?.join(' '),
    ...spec.options,
  }).flatMap(([key, value]) => (value === undefined ? [] : `${key}=${value}`));

  return async (context) => {
    // The format has no quoting, so what would start another key or section is refused.
    if (![id, filename].every((name) => /^\w[\w.:-]*$/.test(name))) {
      throw new StepError(`${JSON.stringify(id)} cannot be a repository id: use letters, digits and . : _ -`);
    }
    if (settings.some((line) => /[\r\n]/.test(line))) {
      throw new StepError(`a setting of the repository ${id} holds a line break`);
    }
    const content = [`# ${MANAGED_NOTE}`, `[${id}]`, ...settings, ''].join('\n');
    const path = repoPath(filename);
    const current = await context.read(fileState(path));
    const hideDiff = spec.hideDiff || spec.secret || (current && mayHoldLogin(current.content.toString()));
    return file({ path, content, secret: spec.secret || mayHoldLogin(content), hideDiff })(context);
  };
}

/** Someone else's file can hold a token anywhere, such as in the path of a URL. */
function mayHoldLogin(text: string): boolean {
  return !text.includes(MANAGED_NOTE) || /password\s*=|:\/\/[^/\s]*@/.test(text);
}
