import { randomBytes } from 'node:crypto';
import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { asset } from '../paths.js';
import { $ } from '../shell.js';

/**
 * Writes a stand-in for IBM's tarball into `folder`, and returns its path. `expc` is the layout of Express-C and
 * `server_dec` that of later editions. Random padding gives it a size, and makes each one differ from the last.
 */
export async function db2Installer(
  folder: string,
  layout: 'expc' | 'server_dec',
  paddingMb = 0.01,
  version = layout === 'expc' ? '11.1.4.4' : '11.5.9.0',
): Promise<string> {
  const [tree, tarball] = [join(folder, layout), join(folder, `${layout}.tar.gz`)];
  await cp(asset('db2-installer'), tree, { recursive: true });
  await cp(asset('images', 'db2', 'root', 'opt/ibm/db2/V12.1'), join(tree, 'product'), { recursive: true });
  await mkdir(join(tree, 'db2'));
  await writeFile(join(tree, 'db2', 'spec'), `vrmf=${version}\n`);
  await writeFile(join(tree, 'padding'), randomBytes(Math.ceil(paddingMb * 2 ** 20)));
  await $`tar -C ${folder} --mode=a+rX -czf ${tarball} ${layout}`;
  await rm(tree, { recursive: true });
  return tarball;
}
