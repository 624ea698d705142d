import { basename } from 'node:path';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

// The VM takes both cores, so it comes last, beside the short files. A long file that started late would run alone.
const FIRST = [
  'ha',
  'cluster',
  'upgrade',
  'backup',
  'addons',
  'interruptions',
  'adoption',
  'faults',
  'closed-network',
  'db2',
];

function rank({ moduleId }: TestSpecification) {
  const name = basename(moduleId, '.test.ts');
  return FIRST.includes(name) ? FIRST.indexOf(name) : FIRST.length + Number(name === 'vm');
}

export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    return (await super.sort(files)).sort((left, right) => rank(left) - rank(right));
  }
}
