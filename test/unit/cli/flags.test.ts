import { describe, expect, it } from 'vitest';
import { parse } from '../../../src/cli/parse.js';
import { commands } from '../../../src/cli/program.js';
import { readExtraVars } from '../../../src/cli/project.js';
import { grantedRisks } from '../../../src/cli/run-plays.js';
import { inFolderWith } from './support.js';

function flagsOf(line: string) {
  const request = parse(commands, line.split(' '));
  if (request.kind !== 'command') throw new Error(`not a command: ${line}`);
  return request.flags;
}

it('reads Ansible’s flags', () => {
  expect(
    flagsOf('run p.yml -i h -l web -t a,b -t c --skip-tags d -CD -u me --private-key k -kK -e x=1 -f 5 -vvv'),
  ).toEqual({
    inventory: 'h',
    limit: 'web',
    tags: ['a', 'b', 'c'],
    skipTags: ['d'],
    check: true,
    diff: true,
    user: 'me',
    privateKey: 'k',
    askPass: true,
    askBecomePass: true,
    extraVars: ['x=1'],
    forks: 5,
    verbose: 3,
  });
});

it('only plans under --exit-code', () => expect(flagsOf('up --exit-code').check).toBe(true));

it.each([
  ['up', []],
  ['up --allow reboot --allow restart', ['restart', 'reboot']],
  ['up --yes', ['restart', 'reboot', 'upgrade', 'remove']],
  ['up --allow restrict', ['restrict']],
  ['up -y --allow adopt', ['restart', 'reboot', 'upgrade', 'remove', 'adopt']],
])('%s grants %j', (line, risks) => expect(grantedRisks(flagsOf(line))).toEqual(risks));

describe('-e', () => {
  it.each([
    [['a=1 b=x=y c='], { a: '1', b: 'x=y', c: '' }],
    [[`a="two words" b='$(x) "y"'`], { a: 'two words', b: '$(x) "y"' }],
    [['{"port": 80, "list": [1]}'], { port: 80, list: [1] }],
    [['@vars.yml', 'a=flag'], { a: 'flag', version: '1.30' }],
  ])('reads %j', async (texts, variables) => {
    inFolderWith({ 'vars.yml': '\ufeffa: file\r\nversion: 1.30\r\n' });
    expect((await readExtraVars(texts)).extraVars).toEqual(variables);
  });

  it.each(['hunter2', 'a=two hunter2', 'a="hunter2', '[hunter2]', '{a: hunter2', ''])(
    'refuses %j without quoting it',
    async (text) => {
      const error = await readExtraVars([text]).then(
        () => '',
        (fault: Error) => fault.message,
      );
      expect(error).toContain('--extra-vars');
      expect(error).not.toContain('hunter2');
    },
  );
});
