import { basename } from 'node:path';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

// A long file that started late would run alone. The VM is hungry, so it runs after the large clusters.
const FIRST = [
  'cluster',
  'debian',
  'ha',
  'upgrade',
  'recovery',
  'addons',
  'team',
  'mistakes',
  'doctor',
  'vm',
  'adoption',
  'used-hosts',
  'interruptions',
  'bundle',
  'closed-network',
  'network',
  'db2',
  'db2-backups',
  'resources',
  'ssh-shell',
  // Of the unit tests:
  'package',
  'shell',
];

function rank({ moduleId }: TestSpecification) {
  const name = basename(moduleId, '.test.ts');
  return FIRST.includes(name) ? FIRST.indexOf(name) : FIRST.length;
}

export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    return (await super.sort(files)).sort((left, right) => rank(left) - rank(right));
  }
}
