// Lays an inventory over the one that its `extends` names. docs/inventory.md has the rules.
import { realpath } from 'node:fs/promises';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { isMapping, mapValues, valueAt, type Located, type Mapping } from './data.js';
import { describeProblem, InputError, type InputProblem } from './errors.js';
import type { KeyPath } from './model.js';
import { isSlip, suggest } from './nearest.js';
import { isReference } from './secret.js';
import { nativeSource, type Source } from './source.js';
import { readTextFile, resolvePath } from './text-file.js';
import { problemAt } from './validate.js';
import { flag } from './values.js';
import { parseYaml } from './yaml-file.js';

const MAX_FILES = 10;

/** These mappings take keys of any name, so `{ env: prod }` is an entry in them, and not a secret. */
const NEVER_A_SECRET = /^((hosts\0[^\0]*\0)?(vars|labels)|kubernetes\0files)$/;

/** Tells a key that is set to `null` or `~` from one with nothing after it, which YAML reads alike. */
function takenBackIn(text: string, file: string): (path: KeyPath) => boolean {
  const { data } = parseYaml(text, file, ({ value, source }) => value === null && source !== '');
  return (path) => valueAt(data, path) === true;
}

function layOver(base: Source, child: Source, isTakenBack: (path: KeyPath) => boolean): Source {
  const errors: InputProblem[] = [];

  /** A misspelt name would leave in what was meant to go. */
  const checkTakenBack = (known: readonly string[], key: string, parent: KeyPath): void => {
    if (known.includes(key) || !(parent.join() === 'hosts' || isSlip(key, known))) return;
    const fault = `null takes back what a base sets, but no base sets this${suggest(key, known)}`;
    errors.push(problemAt(child, [...parent, key], fault));
  };

  const merged = (below: unknown, above: unknown, path: KeyPath): unknown => {
    if (above === null) {
      const turnsOn = path.length === 2 && path[0] === 'addons' && flag.safeParse(below).data === false;
      return turnsOn ? null : (below ?? null);
    }
    if (!isMapping(above)) return above;
    if (isReference(below) && isReference(above) && !NEVER_A_SECRET.test(path.join('\0'))) return above;
    const inherited: Mapping = isMapping(below) ? below : {};
    const own = mapValues<unknown, unknown>(above, (value, key) =>
      merged(valueAt(inherited, [key]), value, [...path, key]),
    );
    const gone = new Set(Object.keys(above).filter((key) => isTakenBack([...path, key])));
    for (const key of gone) checkTakenBack(Object.keys(inherited), key, path);
    return Object.fromEntries(Object.entries({ ...inherited, ...own }).filter(([key]) => !gone.has(key)));
  };

  const data = merged(base.data, child.data, []);
  const locate: Located['locate'] = (path) => {
    const missing = path.findIndex((_, index) => valueAt(data, path.slice(0, index + 1)) === undefined);
    const written = missing < 0 ? path : path.slice(0, missing);
    const [own, result] = [valueAt(child.data, written), valueAt(data, written)];
    const addsNothing = own === null || (isMapping(own) && Object.keys(own).length === 0);
    const isInherited =
      own === undefined || (addsNothing && result !== null && valueAt(base.data, written) !== undefined);
    return (isInherited ? base : child).locate(path);
  };
  return { ...child, data, locate, errors: [...base.errors, ...child.errors, ...errors] };
}

interface Link {
  readonly file: string;
  /** The same for every name of one file. */
  readonly identity: string;
}

async function linkTo(file: string): Promise<Link> {
  return { file, identity: await realpath(file).catch(() => resolve(file)) };
}

async function follow(child: Source, text: string, file: string, earlier: readonly Link[]): Promise<Source> {
  if (!isMapping(child.data) || !('extends' in child.data)) return child;
  const { extends: named, ...own } = child.data;
  if (named === null) return { ...child, data: own };
  const refusal = (message: string): InputError => new InputError([problemAt(child, ['extends'], message)]);
  if (typeof named !== 'string' || named.trim() === '') throw refusal('expected the path of one file');

  const path = named.trim();
  const baseFile = isAbsolute(path) || /^~\//.test(path) ? resolvePath('.', path) : join(dirname(file), path);
  const [chain, next] = [[...earlier, await linkTo(file)], await linkTo(baseFile)];
  const again = chain.findIndex(({ identity }) => identity === next.identity);
  if (again >= 0) {
    const cycle = [...chain.slice(again), next].map((link) => link.file).join(' extends ');
    throw refusal(`the files form a cycle: ${cycle}${chain[again]?.file === baseFile ? '' : ', which is the first'}`);
  }
  if (chain.length >= MAX_FILES) throw refusal(`the chain is longer than the limit of ${MAX_FILES} files`);

  const baseText = await readTextFile(baseFile).catch((error: InputError) => {
    throw refusal(error.problems.map(describeProblem).join());
  });
  const written = nativeSource(baseText, baseFile, { isBase: true });
  if (!written || !isMapping(written.data)) throw refusal(`${baseFile} is not an inventory in provision's own format`);
  const base = await follow(written, baseText, baseFile, chain);
  return {
    ...layOver(base, { ...child, data: own }, takenBackIn(text, file)),
    baseFolders: new Map([[baseFile, dirname(resolve(baseFile))], ...(base.baseFolders ?? [])]),
  };
}

/** A native source, read from `text`, with all that it inherits. Only the whole is validated. */
export function withBases(source: Source, text: string, file: string): Promise<Source> {
  return follow(source, text, file, []);
}
