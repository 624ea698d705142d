export interface Position {
  readonly file: string;
  readonly line?: number;
  readonly column?: number;
}

export interface InputProblem {
  readonly message: string;
  readonly at?: Position;
}

const MOST_PROBLEMS = 200;
const LONGEST_WORD = 300;
const LONGEST_MESSAGE = 2000;

/** Cuts what a message quotes from the input, which may be megabytes. Whole words go, as a part of a secret escapes its mask. */
function shortened(message: string): string {
  if (message.length <= LONGEST_WORD) return message;
  const cut = (text: string): string => text.replace(/[^\s"]+/g, (word) => (word.length > LONGEST_WORD ? '...' : word));
  if (message.length <= LONGEST_MESSAGE) return cut(message);
  const [start, end] = [message.slice(0, LONGEST_MESSAGE / 2), message.slice(-LONGEST_MESSAGE / 2 + 3)];
  return cut(`${start.replace(/[^\s"]*$/, '')}...${end.replace(/^[^\s"]*/, '')}`);
}

export function describeProblem({ at, message: whole }: InputProblem): string {
  const message = shortened(whole);
  if (!at) return message;
  return `${[at.file, at.line, at.column].filter((part) => part !== undefined).join(':')}: ${message}`;
}

/** Bad usage or a bad file, found before anything was changed: exit code 2. */
export class InputError extends Error {
  readonly problems: readonly InputProblem[];

  constructor(problems: string | readonly InputProblem[]) {
    const all = typeof problems === 'string' ? [{ message: problems }] : problems;
    const list = all.slice(0, MOST_PROBLEMS).map((problem) => ({ ...problem, message: shortened(problem.message) }));
    if (all.length > MOST_PROBLEMS) list.push({ message: 'there are more problems; mend these first' });
    super(list.map(describeProblem).join('\n'));
    this.problems = list;
  }
}

export function inputError(at: Position, message: string): InputError {
  return new InputError([{ at, message }]);
}
