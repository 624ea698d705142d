// Bundles src/ into dist/. Each command is its own chunk, so a run loads only what it uses.
import { cp, readdir, readFile, rm } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const { dependencies } = JSON.parse(await readFile(`${root}package.json`, 'utf8'));

// Nearly every command needs these, and loading their many small files took longer than all the rest of its start.
const BUNDLED = ['commander', 'ejs', 'ipaddr.js', 'p-limit', 'picomatch', 'smol-toml', 'ssh-config', 'yaml', 'zod'];

await rm(`${root}dist`, { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: { cli: 'src/cli/main.ts', index: 'src/index.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  // Some of them are CommonJS, and ask for Node's own modules with `require`.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  metafile: true,
  logLevel: 'warning',
});

// The bundled packages bring along their own dependencies, whose licences must ship too.
const folders = new Set(Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/[^/]+/.exec(path) ?? []));
for (const folder of folders) {
  const licence = (await readdir(resolve(root, folder))).find((name) => /^licen[cs]e/i.test(name));
  await cp(resolve(root, folder, licence), `${root}dist/licenses/${basename(folder)}.txt`);
}
