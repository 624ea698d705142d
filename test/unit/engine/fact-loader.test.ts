import { expect, test } from 'vitest';
import { FactLoader } from '../../../src/engine/fact-loader.js';
import { fact } from '../../../src/engine/fact.js';
import { sh } from '../../../src/ssh/script.js';

test('facts of one group share one command in each batch, and each gets its own part', async () => {
  const batches: string[][] = [];
  // A stand-in for a host that answers each command with its words after the first.
  const loader = new FactLoader(async (commands) => {
    batches.push(commands.map(({ script }) => script.source));
    const answer = (source) => Buffer.from(source.replace(/^\S+ /, ''));
    return commands.map(({ script }) => ({ code: 0, stdout: answer(script.source), stderr: '', timedOut: false }));
  });
  const group = { script: (subjects) => sh`show ${subjects}`, split: (stdout) => stdout.split(' ') };
  const text = ({ stdout }) => stdout;
  const shown = (subject) => fact(group.script([subject]), text, { shared: { group, subject } });
  const read = (...facts) => Promise.all(facts.map((one) => loader.read(one, false)));

  expect(await read(shown('a'), fact(sh`cat x`, text), shown('b'), shown('a'))).toEqual(['a', 'x', 'b', 'a']);
  expect(await read(shown('b'), shown('c'))).toEqual(['b', 'c']);
  expect(batches).toEqual([['show a b', 'cat x'], ['show c']]);
});
