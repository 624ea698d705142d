import { publicUrl } from '../../bundle/names.js';
import type { Bundle } from '../../bundle/reader.js';
import { Refusal } from '../../engine/errors.js';
import type { PinnedUrl } from '../downloads.js';

export const describeFile = ({ url, sha256 }: PinnedUrl): string =>
  `the file ${publicUrl(url)} with the SHA-256 ${sha256}`;

/** Each of `items` is as a sentence names it, such as `the image registry.k8s.io/pause:3.10`. */
export function lackedBy({ path }: Bundle, items: readonly string[]): Refusal {
  const distinct = [...new Set(items)];
  const list = distinct.length === 1 ? ` ${distinct.join()}` : `:\n${distinct.map((item) => `- ${item}`).join('\n')}`;
  const hint = `Make it anew from this inventory, with \`provision bundle\` on a connected machine.`;
  return new Refusal(`the bundle ${path} lacks${list}`, { hint });
}
