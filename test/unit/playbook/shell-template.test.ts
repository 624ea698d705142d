import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { renderScript } from '../../../src/playbook/shell-template.js';
import { hostileText } from './hostile.js';

const script = (text, value) => renderScript({ text, at: () => ({ file: 'site.yml' }) }, { value });

it.each([
  [`printf '[%s]' <%= value %>`, '[', ']'],
  [`printf '[%s]' <%- value %>`, '[', ']'],
  [`printf '[%s]' a<%= value %>b`, '[a', 'b]'],
  [`printf '[%s]' "it's <%= value %>"`, "[it's ", ']'],
  [`printf '[%s]' 'a "<%= value %>" b'`, '[a "', '" b]'],
  [`# it's a comment: <%= value %>\nprintf '[%s]' \\'<%= value %>\\'`, "['", "']"],
  [`printf '[%s]' "$(printf %s. <%= value %>)"`, '[', '.]'],
  [`printf '[%s]' "$(printf %s. '<%= value %>')"`, '[', '.]'],
  [`cat <<EOF\nit's '<%= value %>'\nEOF`, "it's '", "'\n"],
  [`cat <<'EOF'\nit's\nEOF\nprintf '[%s]' '<%= value %>'`, "it's\n[", ']'],
])('bash takes any value in %j as one piece of text', (text, before, after) => {
  const holds = (value) => {
    const printed = execFileSync('bash', ['-euc', script(text, value).script.source], { encoding: 'utf8' });
    expect(printed).toBe(before + value + after);
  };
  fc.assert(fc.property(hostileText, holds), { seed: 7, numRuns: 25, examples: [['']] });
});

it('refuses a variable where bash would not expand it', () => {
  expect(() => script(`cat <<'EOF'\n<%= value %>\nEOF`, 'a')).toThrow('quoted here-document');
});

it('shows values in place', () => {
  expect(script('touch <%= value %>', '/a b').shown).toBe(`touch '/a b'`);
});
