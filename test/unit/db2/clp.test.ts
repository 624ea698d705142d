import { expect, test } from 'vitest';
import { parseConnection } from '../../../src/tasks/db2/clp.js';

test.each([
  [
    '\n   Database Connection Information\n\n Database server        = DB2/LINUXX8664 11.1.2.2\n SQL authorization ID   = DB2INST1\n',
    { state: 'connected', detail: 'DB2/LINUXX8664 11.1.2.2' },
  ],
  [
    'SQL30082N  Security processing failed with reason "24" ("USERNAME AND/OR \nPASSWORD INVALID").  SQLSTATE=08001\n\nDB20000I  done\n',
    { state: 'login-refused', detail: expect.stringMatching(/^SQL30082N .*AND\/OR PASSWORD INVALID.*08001$/) },
  ],
  ['SQL1032N  No start database manager command was issued.', { state: 'instance-stopped', settled: false }],
  ['provision: start-up is over\nSQL1013N  The name could not be found.', { state: 'no-database', settled: true }],
  ['SQL1035N  The database is currently in use.', { state: 'busy' }],
  ['provision: start-up is over\nSQL1116N  BACKUP PENDING', { state: 'backup-pending', settled: true }],
  ['provision: in setup (*) Creating database\n', { state: 'in-setup', detail: 'Creating database', settled: false }],
  ['su: user db2inst1 does not exist\n', { state: 'unavailable', detail: 'su: user db2inst1 does not exist' }],
  ['', { state: 'unavailable', detail: 'no answer' }],
])('%j', (output, expected) => {
  expect(parseConnection(output)).toMatchObject(expected);
});
