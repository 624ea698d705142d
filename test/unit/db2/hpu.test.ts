import { expect, test } from 'vitest';
import { resolveSecrets } from '../../../src/inventory/secrets.js';
import { renderDestinations } from '../../../src/tasks/db2/hpu.js';
import { db2Section } from '../../../src/tasks/db2/settings.js';
import { loadDb2, refusal } from './support.js';

const LEAST: Record<string, Record<string, string>> = {
  Cloudant: { url: 'https://cloudant.example', dbname: 'sales' },
  CouchDB: { url: 'couch.example:5984' },
  MongoDB: { url: 'mongo.example', dbname: 'sales', collectionname: 'orders' },
  HDFS: { hdfspath: '/in' },
  Hive: { hdfspath: '/in', url: 'jdbc:hive2://hive.example:10000/sales;principal=hive/_HOST@EXAMPLE' },
  HBase: { hdfspath: '/in' },
  MapReduce: { hdfspath: '/in', command: 'hadoop jar "my job.jar" -Dx=1' },
  RemoteDB2: {},
  Warehouse: {},
  AWS_S3: {},
  Swift: {},
};
const TYPES = Object.keys(LEAST);

const load = (...destinations: object[]) => loadDb2({ hpu: { destinations } }, { key: 'the=key\r\n' });
const least = (type: string, more = {}) => ({ type, ...LEAST[type], ...more });

async function render(...destinations: object[]) {
  const inventory = await load(...destinations);
  await resolveSecrets(inventory, ['db2']);
  return renderDestinations(inventory.get(db2Section)!.hpu!.destinations);
}

test('all eleven kinds load without a warning, and keep their values as written', async () => {
  const all = TYPES.map((type) => least(type));
  expect((await load(...all)).warnings).toEqual([]);
  const text = await render(...all);
  expect(text.match(/^\[.*\]$/gm)).toEqual(TYPES.map((type) => `[${type}]`));
  expect(text).toContain('\ncommand=hadoop jar "my job.jar" -Dx=1\n');
});

test('sections repeat by alias, flags become yes or no, and any value may be a reference', async () => {
  expect(
    await render(
      { type: 'hbase', hdfspath: '/a', pig: true },
      { type: 'HBase', alias: 'b', hdfspath: '/b', pig: 'off', user: { file: 'key' } },
    ),
  ).toBe('[HBase]\nhdfspath=/a\npig=yes\n\n[HBase]\nalias=b\nhdfspath=/b\npig=no\nuser=the=key\n');
});

test("S3's keys are secrets even when written as text", async () => {
  const inventory = await load(least('AWS_S3', { accesskey: 'AKIA1', secretkey: 'hush' }));
  expect(JSON.stringify(inventory.get(db2Section))).not.toMatch(/AKIA1|hush/);
});

test.each(TYPES.flatMap((type) => Object.keys(LEAST[type]!).map((key) => [type, key])))(
  '%s needs %s',
  async (type, key) => {
    expect(await refusal(load(least(type, { [key]: undefined })))).toEqual([
      expect.stringContaining(`${type} needs ${key}`),
    ]);
  },
);

test.each([
  [[least('CouchDB', { collectionname: 'x' })], 'collectionname is for MongoDB only'],
  [[least('Hive', { pig: 'yes' })], 'pig is for HBase only'],
  [[least('HDFS', { command: 'x' })], 'command is for MapReduce only'],
  [[least('HBase', { url: 'x' })], 'HBase takes no url'],
  [[least('Hive', { url: 'hive.example' })], 'jdbc:hive2://'],
  [[least('HDFS', { hdfspath: 'in' })], 'absolute path'],
  [[least('HDFS', { keytab: 'my.keytab' })], 'absolute path'],
  [[least('HBase', { pig: 'maybe' })], 'true or false'],
  [[least('AWS_S3', { accesskey: 'a' })], 'both accesskey and secretkey'],
  [[least('Swift', { user: 'a\n[HDFS]' })], 'one line'],
  [[least('Swift', { user: { evn: 'X' } })], 'env'],
  [[least('Swift', { 'a=b': 'c' })], 'cannot be a key'],
  [[{ type: 'MongoBD' }], 'MongoDB'],
  [[least('Swift'), least('Swift')], 'an alias of its own'],
  [[least('Swift', { alias: 'a' }), least('Swift', { alias: 'a' })], 'an alias of its own'],
])('%j is refused', async (destinations, message) => {
  expect(await refusal(load(...destinations))).toEqual([expect.stringContaining(message)]);
});

test.each([
  ['buckett', 'bucket'],
  ['secretKey', 'secretkey'],
  ['access_key', 'accesskey'],
  ['pasword', 'password'],
])('%s is refused as a slip for %s, without its value', async (key, meant) => {
  const [line, ...more] = await refusal(load(least('AWS_S3', { [key]: 'hush-hush' })));
  expect([line, more]).toEqual([expect.stringContaining(`did you mean "${meant}"?`), []]);
  expect(line).not.toContain('hush');
});

test('any other unknown key is a warning, and is written, but its value is a secret', async () => {
  const destination = least('AWS_S3', { session: 'hush-hush', bucket: 'unloads' });
  const inventory = await load(destination);
  expect(inventory.warnings).toMatchObject([{ message: expect.stringContaining('session is not a known key') }]);
  expect(JSON.stringify(inventory.get(db2Section))).toContain('"session":"********","bucket":"unloads"');
  expect(inventory.secrets.map(({ path }) => path.join('.'))).toContain('db2.hpu.destinations.0.session');
  expect(await render(destination)).toBe('[AWS_S3]\nsession=hush-hush\nbucket=unloads\n');
});
