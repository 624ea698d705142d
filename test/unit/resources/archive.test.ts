import { execFileSync } from 'node:child_process';
import { gzipSync } from 'node:zlib';
import { sha256 } from '../../../src/resources/replace-file.js';
import { tarOf, zipOf, type Packed } from '../../support/archives.js';
import { plansOf, type Row } from './table.js';

const AGENT: Packed[] = [
  { name: 'agent-1/', mode: 0o755 },
  { name: 'agent-1/bin/agent', text: 'a program, long enough to be deflated', mode: 0o4777 },
  { name: 'agent-1/café.conf', text: 'a=1' },
  { name: 'agent-1/run', symlink: 'bin/agent' },
];
const unpack = (more = {}) => ({ archive: { path: '/opt/agent', source: 'a', ...more } });
const installed = { '/opt/agent/bin/agent': { text: AGENT[1].text, mode: '0755' }, '/opt/agent/café.conf': 'a=1' };

const onBareHost = (bytes: Buffer): Row => ({
  tasks: unpack({ strip: 1 }),
  files: { a: bytes },
  plans: ['unpack a into /opt/agent: 4 of 4 items'],
  diff: ['+bin/\n+bin/agent\n+café.conf\n+run -> bin/agent\n'],
});
const refused = (items: Packed[], rejects: string, pack = tarOf): Row => ({
  tasks: unpack(),
  files: { a: pack(items) },
  rejects,
});
const remote = { archive: { path: '/opt/agent', remote: '/opt/a.tgz' } };
const download = { download: { path: '/opt/a.tgz', url: 'https://example.com/a.tgz', sha256: sha256('new') } };
const onHost = { 'archive /opt/a.tgz': { path: '/opt/a.tgz', size: 1, sha256: sha256('old'), format: 'xz' } };

plansOf('archive', {
  'lists a tar file': onBareHost(tarOf(AGENT)),
  'lists a gzip file': onBareHost(gzipSync(tarOf(AGENT))),
  'lists an xz file': onBareHost(execFileSync('xz', { input: tarOf(AGENT) })),
  'lists a zip file': onBareHost(zipOf(AGENT)),
  'makes a missing folder for its owner': {
    tasks: unpack({ strip: 1, owner: 'agent' }),
    files: { a: tarOf(AGENT) },
    plans: ['create the directory /opt/agent', 'unpack a into /opt/agent: 4 of 4 items'],
  },
  'leaves files that are right, without their setuid and write bits': {
    tasks: unpack({ strip: 1, exclude: 'run' }),
    files: { a: zipOf(AGENT) },
    host: { files: { ...installed, '/opt/agent/theirs': '' } },
  },
  'repairs only what differs': {
    tasks: unpack({ strip: 1, exclude: ['r*'] }),
    files: { a: tarOf(AGENT) },
    host: { files: { ...installed, '/opt/agent/café.conf': { text: 'a=2', mode: '0600' } } },
    plans: ['unpack a into /opt/agent: 1 of 3 items'],
    diff: ['~café.conf: content, mode 0600 to 0644'],
  },
  'never replaces a directory': {
    tasks: unpack({ strip: 1 }),
    files: { a: tarOf(AGENT) },
    host: { files: { '/opt/agent/run/data': '' } },
    fails: 'the archive has a symlink at /opt/agent/run, where the host has a directory',
  },
  'restarts a service that watches a file in it': {
    tasks: [unpack({ strip: 1 }), { service: { name: 'app', watch: '/opt/agent/bin/agent' } }],
    files: { a: tarOf(AGENT) },
    host: { units: { 'app.service': 'running' } },
    plans: [/^have app/, 'restart app: /opt/agent/bin/agent changed'],
  },
  'waits for the download that brings it': {
    tasks: [download, remote],
    plans: ['unpack /opt/a.tgz into /opt/agent'],
    deferred: true,
  },
  'waits for the download that replaces it': {
    tasks: [download, remote],
    host: { facts: onHost },
    plans: ['unpack /opt/a.tgz into /opt/agent'],
    deferred: true,
  },
  'installs the decompressor first': {
    tasks: remote,
    host: { facts: { ...onHost, 'missing unpackers': ['xz', 'zstd'] }, packages: { xz: undefined } },
    plans: [/^install xz$/, 'unpack /opt/a.tgz into /opt/agent'],
    deferred: true,
  },
  'fails if nothing brings it': { tasks: remote, fails: 'there is no /opt/a.tgz to unpack' },
  'refuses a file that is no archive': {
    tasks: unpack(),
    files: { a: '<html>'.repeat(200) },
    rejects: 'as a tar or zip file',
  },
  'refuses a tar file that is cut short': {
    tasks: unpack(),
    files: { a: tarOf(AGENT).subarray(0, 1030) },
    rejects: 'Truncated',
  },
  'refuses a gzip file that is cut short': {
    tasks: unpack(),
    files: { a: gzipSync(tarOf(AGENT)).subarray(0, -9) },
    rejects: 'unexpected end',
  },
  'refuses a damaged zip file': {
    tasks: unpack(),
    files: { a: Buffer.from(zipOf(AGENT).toString('latin1').replace('a=1', 'a=2'), 'latin1') },
    rejects: 'café.conf is damaged',
  },
  'refuses to unpack nothing': { tasks: unpack({ strip: 5 }), files: { a: tarOf(AGENT) }, rejects: 'holds nothing' },
});

plansOf("an archive's paths stay in its folder", {
  'a name with ..': refused([{ name: 'a/../../b' }], 'would leave /opt/agent'),
  'an absolute name': refused([{ name: '/srv/b' }], 'would leave /opt/agent'),
  "a name with Windows's ..\\": refused([{ name: '..\\b' }], 'would leave /opt/agent', zipOf),
  'a symlink up': refused([{ name: 'a/b', symlink: '../..' }], 'leads out of /opt/agent'),
  'an absolute symlink': refused([{ name: 'a', symlink: '/opt/agent2' }], 'leads out of', zipOf),
  'a symlink that leaves through another': refused(
    [
      { name: 'b', symlink: 'a/..' },
      { name: 'a', symlink: '.' },
    ],
    '"b" is a symlink to a/..',
  ),
  'a file below a symlink': refused([{ name: 'a', symlink: '.' }, { name: 'a/b' }], 'lies below the symlink a'),
  'a hard link to a file of the host': refused(
    [{ name: 'etc/motd' }, { name: 'a', hardLink: '/etc/motd' }],
    'no file in the archive',
  ),
  'a hard link up': refused([{ name: 'a', hardLink: '../b' }], 'no file in the archive'),
  'a FIFO': refused([{ name: 'a', type: 'FIFO' }], 'neither a file'),
  'a symlink that leaves once its folder is stripped': {
    tasks: unpack({ strip: 1 }),
    files: { a: tarOf([{ name: 'top/a', symlink: '../b' }]) },
    rejects: 'leads out of',
  },
  'links that stay inside are fine': {
    tasks: unpack(),
    files: {
      a: tarOf([
        { name: 'lib/a', text: '1' },
        { name: 'bin/b', symlink: '../lib/a' },
        { name: 'bin/c', symlink: '/opt/agent/lib/a' },
        { name: 'bin/d', hardLink: './lib/a' },
        { name: 'loop', symlink: 'loop' },
      ]),
    },
    plans: ['unpack a into /opt/agent: 7 of 7 items'],
  },
});
