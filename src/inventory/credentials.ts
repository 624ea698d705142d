import { mapLeaves, valueAt } from './data.js';
import type { KeyPath } from './model.js';
import { MASK } from './secret.js';

const WORD = String.raw`(?:pass(?:word|wd|phrase)|(?<![a-z])pass|secret|token|credentials?|auth(?:orization)?|(?:[-_.]|api|access|private|secret|certificate)key(?:-data)?)`;
const CREDENTIAL_NAME = new RegExp(`${WORD}$`, 'i');
const ASSIGNMENT = new RegExp(String.raw`(${WORD}["']?[ \t]*[=:][ \t]*)(?!true\b|false\b)\S.*`, 'gi');
const URL_LOGIN = /(?<=https?:\/\/)[^\s/"]+(?=@)|(?<=:\/\/)[^\s/":]*:[^\s/"]+(?=@(?!sha256:))/gi;

/** Where no name tells what a value is for: Secrets, the environment and HTTP headers. */
const ANY_VALUE = /^Secret\.(data|stringData)\.|\.(env|extraEnvs)\..*\.value$|[hH]eaders?\.(?!.*\.name$)/;
const HARMLESS_VALUE = /^(true|false|\d{1,3}|(-Xm[sx]\d+[kmg] ?)+)$/;
/** The runtimes' plugins take keys of any name, so only the text of these keys is shown. */
const HARMLESS_RUNTIME_KEY =
  /^(exec-opts|log-(driver|level)|max-(size|file)|data-root|storage-driver|bip|dns|base|registry-mirrors|insecure-registries|root|state|snapshotter|disabled_plugins|sandbox(_image)?|config_path|runtime_type|default_runtime_name)$/;
const SHORTEST_CREDENTIAL = 6;

export function withoutLogins(text: string, mask = MASK): string {
  return text.replace(URL_LOGIN, mask);
}

/** What a value is called: its key, the `name` beside a `value`, or the flag before it in a list. */
function nameAt(data: unknown, path: KeyPath): string {
  const last = path.at(-1);
  const beside = valueAt(data, [...path.slice(0, -1), typeof last === 'number' ? last - 1 : 'name']);
  if (typeof beside === 'string' && (typeof last === 'number' ? /^-[^=]+$/.test(beside) : last === 'value'))
    return beside;
  return path.findLast((key) => typeof key === 'string') ?? '';
}

/** The value at `path`, with `mask` for whatever in it may be a credential. The path starts at a section or a kind. */
export function maskedValue(data: unknown, path: KeyPath, mask = MASK): unknown {
  const value = valueAt(data, path);
  if (typeof value !== 'string' && typeof value !== 'number') return value;
  const name = nameAt(data, path);
  const harmless = path[0] !== 'Secret' && HARMLESS_VALUE.test(String(value));
  if (CREDENTIAL_NAME.test(name) && !/^(true|false)$/.test(String(value))) return mask;
  if (ANY_VALUE.test(path.join('.')) && !harmless) return mask;
  if (typeof value === 'number') return value;
  if (path[0] === 'runtime' && value !== '' && !HARMLESS_RUNTIME_KEY.test(name)) return mask;
  return withoutLogins(value, mask).replace(ASSIGNMENT, `$1${mask}`);
}

/** Settings as a diff shows them. A credential that differs from the one in `before` is marked as changed. */
export function withoutCredentials(section: string, settings: unknown, before = settings): unknown {
  const [now, old] = [{ [section]: settings }, { [section]: before }];
  const shown = (_: unknown, path: KeyPath): unknown => {
    const masked = maskedValue(now, path, '(hidden)');
    const hidesChange = valueAt(old, path) !== valueAt(now, path) && maskedValue(old, path, '(hidden)') === masked;
    return hidesChange && nameAt(old, path) === nameAt(now, path)
      ? maskedValue(now, path, '(hidden, changed)')
      : masked;
  };
  return mapLeaves(settings, shown, [section]);
}

/** The values that are credentials as a whole. Short ones are left out, as masking them would garble any text. */
export function credentialsIn(section: string, settings: unknown): string[] {
  const found: string[] = [];
  const note = (value: unknown, path: KeyPath): unknown =>
    maskedValue({ [section]: settings }, path) === MASK && found.push(String(value));
  mapLeaves(settings, note, [section]);
  return found.filter((value) => value.length >= SHORTEST_CREDENTIAL);
}

export function isCredentialName(name: string): boolean {
  return CREDENTIAL_NAME.test(name.slice(-30));
}

const GLUED_PASSWORD = /(pass(?:word|wd|phrase)?[:=])[^\s"].*?(?="(?:[\s;:]|$)|$)/gis;

/** A message without the password of a quoted `password:hunter2`, which YAML takes for one word. */
export function withoutGluedPasswords(message: string): string {
  return message.replace(GLUED_PASSWORD, `$1${MASK}`);
}
