import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { actionlintProgram } from '../../lab/build/releases.js';
import { checkout } from '../../lab/paths.js';
import { run } from './support/index.js';

const folder = join(checkout, '.github/workflows');

test.each(readdirSync(folder))('actionlint finds no fault in %s', async (name) => {
  const result = await run([`${await actionlintProgram()}/actionlint`, join(folder, name)]);
  expect(result).toMatchObject({ code: 0, output: '' });
});
