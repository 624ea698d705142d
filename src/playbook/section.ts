import { section, type Section } from '../inventory/section.js';
import { oneOrList } from '../inventory/values.js';

export const playbooksSection = section('playbooks', ({ localPath }) =>
  oneOrList(localPath).default([]).describe('Playbooks that `up` and `plan` run after the built-in one'),
);

export const playbookSections: readonly Section<unknown>[] = [playbooksSection];
