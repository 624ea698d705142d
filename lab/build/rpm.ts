import { rm } from 'node:fs/promises';
import { asset } from '../paths.js';
import { $ } from '../shell.js';
import { cached, contents } from './cache.js';

const script = (name: string): string => asset('scripts', name);

/** A throw-away key that signs every package and repository. Its public half is `key.asc`. */
export function signingKey(): Promise<string> {
  return cached(
    'signing-key',
    contents(script('make-signing-key.sh')),
    (folder) => $`${script('make-signing-key.sh')} ${folder}`,
  );
}

/** Builds and signs the packages of lab/packages/NAME/package.spec. Each macro can be used in the spec. */
export async function rpms(name: string, macros: Record<string, string> = {}): Promise<string> {
  const source = asset('packages', name);
  const key = await signingKey();
  const defines = Object.entries(macros).flatMap(([macro, value]) => ['--define', `${macro} ${value}`]);
  return cached(`rpm-${name}`, [contents(source), contents(script('build-rpms.sh')), macros, key], async (folder) => {
    await $`${script('build-rpms.sh')} ${source} ${folder} ${key} ${defines}`;
    await rm(`${folder}/work`, { recursive: true });
  });
}

/** A signed repository of the packages in the given folders. */
export async function repository(name: string, packages: Promise<string>[]): Promise<string> {
  const [key, ...folders] = await Promise.all([signingKey(), ...packages]);
  return cached(
    `repo-${name}`,
    [contents(script('build-repo.sh')), key, folders],
    (folder) => $`${script('build-repo.sh')} ${folder} ${key} ${folders}`,
  );
}
