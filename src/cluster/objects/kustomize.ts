import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { lastLines } from '../../engine/errors.js';
import { inputError } from '../../inventory/errors.js';
import { NOT_FOUND, runProgram } from '../../programs.js';

const NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const BUILDERS = [
  ['kustomize', 'build'],
  ['kubectl', 'kustomize'],
];
const BUILD_SECONDS = 120;

/** Whether a path is a kustomization's file, or the folder that holds it. */
export function isKustomization(path: string): boolean {
  return NAMES.includes(basename(path)) || NAMES.some((name) => existsSync(join(path, name)));
}

/** For one bad literal, kustomize quotes all those of its generator, which may be a Secret's. */
const withoutLiterals = (text: string): string =>
  text.replace(/literal sources \[.*/s, "one of a generator's literals is not KEY=VALUE");

/** The manifest that it comes to. It is built on this machine, so that `validate` and a plan for bare hosts have it too. */
export async function kustomize(path: string): Promise<string> {
  const folder = NAMES.includes(basename(path)) ? dirname(path) : path;
  for (const builder of BUILDERS) {
    const { code, timedOut, stdout, stderr } = await runProgram([...builder, folder], BUILD_SECONDS, {
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    if (code === 0) return stdout;
    if (code === NOT_FOUND) continue;
    const cause = timedOut ? `it took more than ${BUILD_SECONDS} s` : lastLines(withoutLiterals(stderr), 3);
    throw inputError({ file: folder }, `\`${builder.join(' ')}\` failed: ${cause}`);
  }
  throw inputError(
    { file: folder },
    'this is a kustomization, which needs kustomize or kubectl on this machine; install one',
  );
}
