import * as z from 'zod';
import type { Inventory } from '../inventory/model.js';
import { section, type Section } from '../inventory/section.js';
import { oneOrList } from '../inventory/values.js';
import { sections } from '../tasks/features.js';

export const playbooksSection = section('playbooks', ({ localPath }) =>
  z
    .union([
      oneOrList(localPath),
      z.strictObject({
        before: oneOrList(localPath).default([]).describe('Playbooks that run before the built-in one'),
        after: oneOrList(localPath).default([]).describe('Playbooks that run after the built-in one'),
      }),
    ])
    .default([])
    .describe('Playbooks that `up` and `plan` run after the built-in one, or a mapping with `before` and `after`'),
);

export function ownPlaybooks(inventory: Inventory): { before: readonly string[]; after: readonly string[] } {
  const playbooks = inventory.get(playbooksSection);
  return Array.isArray(playbooks) ? { before: [], after: playbooks } : playbooks;
}

/** Every section that an inventory may have. */
export const allSections: readonly Section<unknown>[] = [...sections, playbooksSection];
