import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { refresh } from '../../../lab/catalog.js';
import { startLab, stopLab } from '../../../lab/lab.js';
import { checkout } from '../../../lab/paths.js';
import { $ } from '../../../lab/shell.js';
import { beThrifty } from '../../../lab/thrift.js';

/** Builds the product and starts the lab. A lab that was running already is left running, and as it was. */
export default async function setup(project: TestProject) {
  await $`${process.execPath} ${checkout}/scripts/build.js`;
  const started = await startLab();
  if (started) await beThrifty();
  const scratch = await mkdtemp(join(tmpdir(), 'provision-test-'));
  project.provide('scratch', scratch);
  const teardown = async () => {
    await rm(scratch, { recursive: true, force: true });
    if (started) await stopLab();
  };
  try {
    await refresh();
  } catch (error) {
    await teardown();
    // A failed command carries its output as raw bytes too, which would be printed at great length.
    throw error instanceof Error ? error.message : error;
  }
  return teardown;
}
