import { lines, sh, trusted, type Script } from '../ssh/script.js';
import { inputError } from './problems.js';
import { asText, render, type Template } from './template.js';

/** What decides how bash quotes a place in a script. Group 1 is a here-document's quote, 2 its end word. */
const QUOTING = new RegExp(
  [
    String.raw`\\[^]`,
    String.raw`(?<=^|[\s;])#.*`,
    String.raw`(?<!<)<<-?[ \t]*(['"\\]?)(\w+)['"]?(.*\n)[^]*?^\t*\2$`,
    String.raw`'[^']*'`,
    String.raw`"(?:\\[^]|[^"\\])*"`,
  ].join('|'),
  'gm',
);
const SLOT = /\0(\d+)\0/g;

/** One word whether or not it stands between double quotes, and plain text in a here-document. */
const EXPANSION = '${provision_$1+"$$provision_$1"}';

/**
 * Renders a command. Each value is assigned to a shell variable and only its expansion enters the code, so however
 * the command is quoted, bash never parses a value. `shown` has the values in place, for people to read.
 */
export function renderScript(template: Template, variables: object): { script: Script; shown: string } {
  const values: string[] = [];
  const code = render(template, variables, (value) => {
    if (asText(value).includes('\0')) throw new Error('a NUL character cannot be passed to a command');
    return `\0${values.push(asText(value)) - 1}\0`;
  });
  const outsideSingleQuotes = code.replace(QUOTING, (part, quote?: string, _end?: string, rest: string = '') => {
    if (quote && part.slice(part.indexOf(rest) + rest.length).includes('\0')) {
      throw inputError(template.at(1), 'a variable cannot go into a quoted here-document; write <<EOF without quotes');
    }
    return part.startsWith("'") ? part.replace(SLOT, "'$&'") : part;
  });
  const assignments = values.map((value, index) => sh`provision_${index}=${value}`);
  return {
    script: lines([...assignments, trusted(outsideSingleQuotes.replace(SLOT, EXPANSION))]),
    shown: code.replace(SLOT, (_, index: string) => sh`${values[Number(index)] ?? ''}`.source),
  };
}
