import {
  Composer,
  CST,
  Lexer,
  LineCounter,
  Parser,
  type Document,
  type DocumentOptions,
  type SchemaOptions,
  type YAMLError,
} from 'yaml';
import { inputError, type Position } from './errors.js';
import { limitDepth, MAX_DEPTH } from './limits.js';

/** The parser needs some hundred bytes for each token, however short. */
const MAX_TOKENS = 1_000_000;

// The library's own words for these speak of its internals, or quote text that may be a password.
const SYNTAX_ERRORS: Partial<Record<YAMLError['code'], string>> = {
  TAB_AS_INDENT: 'a tab is used for indentation; use spaces',
  TAG_RESOLVE_FAILED: 'unknown tag; quote text that starts with !',
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation here and on the next line, and quote text that contains ": "',
  MULTILINE_IMPLICIT_KEY: 'expected "key: value", with a space after the colon',
  BAD_DQ_ESCAPE: 'bad escape in double quotes; use single quotes around text with a backslash',
  BAD_SCALAR_START: 'quote text that starts with a special character',
  BAD_DIRECTIVE: 'a line cannot start with %; put the text after its key, in quotes',
};

/** Names the faults that come from pasting from a web page, as they are hard to see. */
function pasteFault(line: string): string | undefined {
  if (line.includes('\u00a0')) return 'this line has a no-break space; type an ordinary space in its place';
  return line.startsWith('```') ? 'remove the ``` lines of Markdown' : undefined;
}

function describeError({ code, message }: YAMLError, line: string): string {
  // After a list item, the library reports a tab as an unexpected token.
  const kind = code === 'UNEXPECTED_TOKEN' && /^ *\t/.test(line) ? 'TAB_AS_INDENT' : code;
  return `broken YAML: ${pasteFault(line) ?? SYNTAX_ERRORS[kind] ?? message.replace(/: .*/s, '')}`;
}

/** Counting takes a fraction of the time and none of the memory that parsing does. */
function limitTokens(source: string, file: string): void {
  if (source.length <= MAX_TOKENS) return;
  let count = 0;
  for (const token of new Lexer().lex(source)) {
    if (token !== CST.SCALAR && ++count > MAX_TOKENS) {
      throw inputError(
        { file },
        'the file has more than the limit of 1,000,000 YAML tokens (values, marks and spaces)',
      );
    }
  }
}

export interface YamlDocuments {
  /** Parsed one by one, as they are taken. Broken YAML, or YAML past a limit, throws an InputError. */
  readonly documents: Iterable<Document.Parsed>;
  readonly position: (offset: number) => Position;
}

/** Parses a user's YAML within the limits on tokens and depth. An error never quotes the text. */
export function yamlDocumentsIn(text: string, file: string, options: DocumentOptions & SchemaOptions): YamlDocuments {
  const source = text.replace(/\r\n?/g, '\n');
  limitTokens(source, file);
  const lines = new LineCounter();
  lines.addNewLine(0);
  const position = (offset: number): Position => {
    const { line, col } = lines.linePos(offset);
    return { file, line, column: col };
  };

  function* tokens(): Generator<CST.Token> {
    const parser = new Parser(lines.addNewLine);
    for (const lexeme of new Lexer().lex(source)) {
      yield* parser.next(lexeme);
      if (parser.stack.length > MAX_DEPTH) limitDepth(parser.stack.length - 1, position(parser.offset));
    }
    yield* parser.end();
  }

  function* documents(): Generator<Document.Parsed> {
    // The library compares each key with every other, so YamlData finds the duplicates instead.
    for (const document of new Composer({ ...options, uniqueKeys: false }).compose(tokens(), true, source.length)) {
      // Later syntax errors mostly follow from the first.
      const error = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
      if (error) {
        const at = position(error.pos[0]);
        throw inputError(at, describeError(error, source.split('\n', at.line).at(-1) ?? ''));
      }
      yield document;
    }
  }
  return { documents: documents(), position };
}
