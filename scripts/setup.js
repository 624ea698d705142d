// Makes a fresh clone ready. It is plain JavaScript because it runs before any dependency is there.
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const modified = (path) => statSync(root + path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  console.error('Installing the npm dependencies into node_modules/, and building dist/.');
  execFileSync('npm', ['ci'], { cwd: root, stdio: ['ignore', process.stderr, process.stderr] });
}
