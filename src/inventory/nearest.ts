import { distance } from 'fastest-levenshtein';

const LONGEST_SLIP = 300;

const fold = (word: string): string => word.toLowerCase().replace(/[-_ ]/g, '');

/** The candidate that `word` is most likely a slip for, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  if (word.length > LONGEST_SLIP) return undefined;
  const typed = fold(word);
  let best: { candidate: string; edits: number } | undefined;
  for (const candidate of candidates) {
    const known = fold(candidate);
    const edits = distance(typed, known);
    const close = edits <= Math.max(2, typed.length / 3) || known.includes(typed) || typed.includes(known);
    if (close && (!best || edits < best.edits)) best = { candidate, edits };
  }
  return best?.candidate;
}

/** The end of a message about an unknown word: the nearest valid one, or else the choices when they are few. */
export function suggest(word: string, candidates: readonly string[]): string {
  const match = nearest(word, candidates);
  if (match !== undefined) return `; did you mean "${match}"?`;
  return candidates.length > 0 && candidates.length <= 25 ? `; expected one of: ${candidates.join(', ')}` : '';
}

/** Whether `word` is at most two edits from one of the candidates. */
export function isSlip(word: string, candidates: Iterable<string>): boolean {
  const match = nearest(word, candidates);
  return match !== undefined && distance(fold(word), fold(match)) <= Math.min(2, word.length / 3);
}
