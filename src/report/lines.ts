import { styleText } from 'node:util';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';
export type Span = string | { readonly style: Style; readonly text: string };

/** A line of a view. Styles stay data until `render`, so that the only escape codes on the terminal are ours. */
export type Line = Span | readonly Span[];

export function styled(style: Style, text: string): Span {
  return { style, text };
}

/* eslint-disable no-control-regex */
const COLOURS_AND_LINE_END_RETURNS = /\x1b\[[\d;]*m|\r+$/gm;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
/* eslint-enable no-control-regex */

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Long text is taken in pieces, as `replace` holds all its matches in memory at once. */
function withControlsEscaped(text: string): string {
  const inPiece = (piece: string): string => piece.replace(CONTROLS, escaped);
  return text.length > 65_536 ? text.replace(/[^]{1,65536}/g, inPiece) : inPiece(text);
}

/** Drops colour codes, and escapes every other control character, so that text from a host cannot control a terminal. */
export function printable(text: string): string {
  return withControlsEscaped(text.replace(COLOURS_AND_LINE_END_RETURNS, ''));
}

/** JSON that is safe on a terminal too: `JSON.stringify` alone lets the 8-bit controls through. */
export function printableJson(value: unknown): string {
  return withControlsEscaped(JSON.stringify(value));
}

export function render(line: Line, colour = false): string {
  const paint = (span: Span): string => {
    if (typeof span === 'string') return printable(span);
    return colour ? styleText(span.style, printable(span.text), { validateStream: false }) : printable(span.text);
  };
  return [line].flat().map(paint).join('');
}

export function indent(lines: readonly Line[], prefix: Span = '  '): Line[] {
  return lines.map((line) => [prefix, line].flat());
}

export function linesOf(text: string | undefined): string[] {
  return text?.trim() ? text.trimEnd().split('\n') : [];
}

/** Pads each column but the last to its widest cell. */
export function table(rows: readonly (readonly Span[])[]): Line[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, render(cell).length);
  }
  return rows.map((row) => {
    const last = row.findLastIndex((cell) => cell !== '');
    const gap = (cell: Span, column: number): string => ' '.repeat((widths[column] ?? 0) - render(cell).length + 2);
    return row.slice(0, last + 1).flatMap((cell, column) => (column < last ? [cell, gap(cell, column)] : [cell]));
  });
}

export function headings(...names: string[]): Span[] {
  return names.map((name) => styled('dim', name));
}

/** Puts an empty line before each block that has something in it. */
export function paragraphs(...blocks: (readonly Line[])[]): Line[] {
  return blocks.flatMap((block) => (block.length > 0 ? ['', ...block] : []));
}
