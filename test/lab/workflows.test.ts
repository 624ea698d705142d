import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { actionlintProgram } from '../../lab/build/releases.js';
import { checkout } from '../../lab/paths.js';
import { run } from './support/index.js';

const own = readdirSync(join(checkout, '.github/workflows')).map((name) => `.github/workflows/${name}`);

test.each([...own, 'examples/github-review.yml'])('actionlint finds no fault in %s', async (path) => {
  const result = await run([`${await actionlintProgram()}/actionlint`, join(checkout, path)]);
  expect(result).toMatchObject({ code: 0, output: '' });
});
