import { basename, dirname, extname, resolve } from 'node:path';
import ejs from 'ejs';
import { inputError, InputError, type Position } from '../inventory/errors.js';
import { suggest } from '../inventory/nearest.js';
import { resolvePath } from '../inventory/text-file.js';
import { NotYetKnown, READ_TEMPLATE } from './scope.js';

export interface Template {
  readonly text: string;
  /** Where a line of the text was written. */
  readonly at: (line: number) => Position;
  /** If it was included, the files that lead to it, with its own as the last. */
  readonly chain?: readonly string[];
}

const ONE_TAG = /^<%[=-]((?:(?!%>)[^])*)%>$/;
// EJS puts the file's name, the line and an excerpt before the message of what a template threw.
const THROWN = /^.*:(\d+)\n[^]*?\n\n([^]*)$/;

export function hasTags(value: unknown): value is `${string}<%${string}` {
  return typeof value === 'string' && value.includes('<%');
}

function compile({ text, at }: Template, insert: (value: unknown) => string, advice?: string): ejs.TemplateFunction {
  // Without the last option EJS copies the variables, which would read every secret among them.
  const options = { escape: insert, filename: 'template', async: false, unsafePrototypeLocals: true } as const;
  try {
    // `<%-` would get round the checks in `insert`.
    return ejs.compile(text.replaceAll('<%-', '<%='), options);
  } catch (error) {
    const cause = (error as Error).message.replace(/ in template while compiling ejs[^]*/, '');
    throw inputError(at(1), `broken template: ${cause}${advice ? `; ${advice}` : ''}`);
  }
}

export function checkSyntax(template: Template, advice?: string): void {
  if (hasTags(template.text)) compile(template, String, advice);
}

/** Renders a template. Inserted values are not rendered again, so tags in them stay text. */
export function render(template: Template, variables: object, insert = asText): string {
  if (!hasTags(template.text)) return template.text;
  const run = compile(template, insert);
  try {
    return run(withInclude(template, variables));
  } catch (error) {
    if (error instanceof NotYetKnown) throw error;
    // EJS has put an excerpt of this template into the message.
    if (error instanceof InputError) throw new InputError(error.problems);
    const [, line = '1', message = String(error)] = THROWN.exec((error as Error).message) ?? [];
    const name = /^(\S+) is not defined$/.exec(message)?.[1];
    const cause = name ? `the variable "${name}" is not defined${suggest(name, namesIn(variables))}` : message;
    // JSON.parse quotes a piece of its input, and a piece of a secret would not be masked.
    const shown = cause.endsWith(' is not valid JSON') ? 'JSON.parse got text that is not valid JSON' : cause;
    throw inputError(template.at(Number(line)), shown);
  }
}

function namesIn(variables: object | null): string[] {
  return variables ? [...Object.keys(variables), ...namesIn(Object.getPrototypeOf(variables) as object | null)] : [];
}

/** Replaces EJS's own `include`, which would copy the variables and so read every secret among them. */
function withInclude(template: Template, variables: object): object {
  if ('include' in variables) return variables;
  function include(path: unknown, data: unknown = {}): string {
    if (typeof path !== 'string' || typeof data !== 'object' || data === null) {
      throw new Error("include takes a path and perhaps variables, as in include('part.ejs', { port: 80 })");
    }
    const from = resolve(template.at(1).file);
    const file = resolvePath(dirname(from), extname(path) ? path : `${path}.ejs`);
    const chain = template.chain ?? [from];
    if (chain.includes(file)) {
      const cycle = [...chain.slice(chain.indexOf(file)), file].map((one) => basename(one));
      throw new Error(`a template cannot include itself: ${cycle.join(' > ')}`);
    }
    const text = (variables as { [READ_TEMPLATE]: (file: string) => string })[READ_TEMPLATE](file);
    const inner = Object.create(variables, Object.getOwnPropertyDescriptors(data)) as object;
    return render({ text, at: (line) => ({ file, line }), chain: [...chain, file] }, inner);
  }
  return Object.create(variables, { include: { value: include } }) as object;
}

/** As `render`, but a template that is a single tag gives its value as it is, such as a list. */
export function evaluate(template: Template, variables: object): unknown {
  if (!ONE_TAG.test(template.text)) return render(template, variables);
  let result: unknown;
  render(template, variables, (value) => {
    result = defined(value);
    return '';
  });
  return result;
}

function defined(value: unknown): NonNullable<unknown> {
  if (value === undefined || value === null) throw new Error('this expression has no value; ?? gives it a default');
  return value;
}

export function asText(value: unknown): string {
  const inserted = defined(value);
  if (typeof inserted === 'string') return inserted;
  if (typeof inserted === 'number' || typeof inserted === 'boolean') return String(inserted);
  throw new Error(`this expression is not text; use ${Array.isArray(value) ? ".join(' ') or " : ''}JSON.stringify()`);
}

/** A template inside a playbook. Its errors point at its key. */
export function templateAt(text: string, at: Position): Template {
  return { text, at: () => at };
}
