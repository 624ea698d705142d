import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import type { Command, Shell } from '../../../src/ssh/connection.js';
import { sh, trusted, type Script } from '../../../src/ssh/script.js';
import { request } from '../../../src/ssh/shell/frames.js';
import { localShell } from './local-shell.js';

const POLL = { timeout: 20_000 };
let folder: string;
let shell: Shell;
let opened: Shell[];

async function open(patienceSeconds?: number) {
  const local = await localShell(join(folder, 'run'), patienceSeconds);
  opened.push(local.shell);
  return local;
}

const waitFor = (file: string) => sh`for _ in {1..600}; do [ -e ${file} ] && break; sleep 0.05; done`;

function alive(pid: string) {
  const stat = `/proc/${pid.trim()}/stat`;
  return existsSync(stat) && !/\) Z /.test(readFileSync(stat, 'utf8'));
}

/** Starts a command that never ends, and gives the id of its child. */
function startSleeper(on: Shell) {
  return new Promise<string>((onLine) => {
    on.run({ script: sh`sleep 100 & echo $!; wait`, timeoutSeconds: 100, onLine }).catch(() => undefined);
  });
}

describe.runIf(process.platform === 'linux')('the shell', () => {
  beforeEach(async () => {
    folder = mkdtempSync(join(tmpdir(), 'provision-shell-'));
    opened = [];
    ({ shell } = await open());
  });

  afterEach(async () => {
    await Promise.all(opened.map((each) => each.close()));
    rmSync(folder, { recursive: true });
  });

  describe.each([{ quick: true }, { buffered: true }, {}])('with %j', (kind) => {
    const run = (script: Script, more: Partial<Command> = {}) =>
      shell.run({ script, timeoutSeconds: 30, ...kind, ...more });
    const text = async (script: Script) => (await run(script)).stdout.toString();

    test('keeps stdout, stderr and the exit code apart and untrimmed', async () => {
      expect(await run(sh`printf ' a\n\n'; echo é >&2; exit 3`)).toEqual({
        code: 3,
        stdout: Buffer.from(' a\n\n'),
        stderr: 'é\n',
        timedOut: false,
      });
    });

    test('starts each command in a known environment', async () => {
      await run(sh`cd /tmp; umask 077; export LEFT=over; set -e`);
      expect(await text(sh`echo "$PWD $(umask) $HOME $LC_ALL $# [$LEFT$TMOUT$http_proxy]"; false; cat; echo on`)).toBe(
        '/ 0022 /root C 0 []\non\n',
      );
      expect(await text(sh`echo "$PATH"`)).toMatch(/^\/usr\/local\/sbin:\/usr\/local\/bin:/);
      expect(await text(sh`ls /proc/self/fd | grep -x .`)).toBe('0\n1\n2\n3\n');
      const ignored = BigInt(`0x${(await text(sh`grep SigIgn /proc/self/status`)).split('\t')[1]!.trim()}`);
      const { SIGHUP, SIGPIPE, SIGTERM } = constants.signals;
      expect([SIGHUP, SIGPIPE, SIGTERM].filter((signal) => (ignored >> BigInt(signal - 1)) & 1n)).toEqual([]);
    });

    test.each(['exit 9', 'if (', "echo 'open", 'exec false', 'kill 0', 'exec >&- 2>&-; false', 'no-such-program'])(
      'survives %s',
      async (source) => {
        const [broken, next] = await Promise.all([run(trusted(source)), text(sh`echo fine`)]);
        expect(broken.code).not.toBe(0);
        expect(next).toBe('fine\n');
      },
    );

    test('does not wait for a background child, or mix its output into another command', async () => {
      const [go, done] = [join(folder, 'go'), join(folder, 'done')];
      const child = sh`${waitFor(go)}; echo late; touch ${done}; exec sleep 20`;
      const pid = await text(sh`{ ${child}; } & echo $!`);
      expect(await text(sh`touch ${go}; ${waitFor(done)}; echo own`)).toBe('own\n');
      expect(alive(pid)).toBe(true);
      process.kill(parseInt(pid));
    });

    test('ends a command and its children when time is up, and runs the next', async () => {
      const [late, next] = await Promise.all([
        run(sh`(trap '' TERM; sleep 100) & echo $!; wait`, { timeoutSeconds: 1 }),
        text(sh`echo fine`),
      ]);
      expect(late).toMatchObject({ timedOut: true, code: 124 });
      expect(next).toBe('fine\n');
      await expect.poll(() => alive(late.stdout.toString()), POLL).toBe(false);
    });

    test('passes any bytes in and out', async () => {
      const single = Array.from({ length: 256 }, (_, byte) => Buffer.from([byte]));
      const inputs = [Buffer.concat(single), Buffer.concat(single.slice(1)), randomBytes(3_000_000)];
      inputs.push(...[0, 1, 10, 92, 127, 255].map((byte) => single[byte]!), Buffer.alloc(32_768, 'a'), Buffer.alloc(0));
      const results = await Promise.all(inputs.map((stdin) => run(sh`cat`, { stdin })));
      expect(results.map(({ stdout }, index) => stdout.equals(inputs[index]!))).toEqual(inputs.map(() => true));
    });

    test('keeps hostile text as text', async () => {
      const pieces = [
        "'",
        '"',
        '\\',
        '$(echo x)',
        '`echo x`',
        '${HOME}',
        '\n',
        '\r',
        '<%',
        '%s',
        ';',
        '*',
        '~',
        '!',
        ' ',
      ];
      const unit = fc.oneof(
        fc.constantFrom(...pieces, '\x01', '\x7f', '#', 'a=b'),
        fc.string({ unit: 'binary', maxLength: 2 }),
      );
      const word = fc.string({ unit }).filter((value) => !value.includes('\0'));
      await fc.assert(
        fc.asyncProperty(fc.array(word, { minLength: 1 }), async (words) => {
          const inner = sh`printf '%s\0' ${words}`;
          const expected = words.map((value) => `${value}\0`).join('');
          expect(await Promise.all([text(inner), text(sh`bash -c ${inner.source}`)])).toEqual([expected, expected]);
        }),
        { seed: 22, numRuns: 60 },
      );
    });

    test('shows neither script nor stdin in the process list', async () => {
      const secret = randomBytes(8).toString('hex');
      const script = sh`: ${secret}; cat /proc/[0-9]*/cmdline /proc/self/environ`;
      const listed = (await run(script, { stdin: secret })).stdout.toString();
      expect(listed).toContain('pv_text');
      expect(listed).not.toContain(secret);
    });
  });

  test('sends the commands of one tick as one round trip', async () => {
    const numbers = Array.from({ length: 60 }, (_, index) => index);
    const [holder, ...results] = await Promise.all([
      shell.lock('me'),
      ...numbers.map((index) => shell.run({ script: sh`echo ${index}`, timeoutSeconds: 30, quick: index % 6 > 0 })),
    ]);
    expect(holder).toBeUndefined();
    expect(results.map(({ stdout }) => Number(stdout))).toEqual(numbers);
    expect(shell.roundTrips).toBe(2);
  });

  test('gives lines as they come, and runs other commands meanwhile', async () => {
    const go = join(folder, 'go');
    const heard: string[] = [];
    const script = sh`echo one; ${waitFor(go)}; printf '\303'; sleep 0.1; printf '\251\nlast'`;
    const slow = shell.run({ script, timeoutSeconds: 30, onLine: (line) => heard.push(line) });
    await expect.poll(() => heard, POLL).toEqual(['one']);
    await shell.run({ script: sh`touch ${go}`, timeoutSeconds: 30, quick: true });
    await slow;
    expect(heard).toEqual(['one', 'é', 'last']);
  });

  test('keeps large outputs apart', async () => {
    const script = sh`{ head -c 30000000 /dev/urandom | tee /dev/fd/3 | sha256sum >&2; } 3>&1`;
    for (const { stdout, stderr } of await Promise.all(
      [1, 2, 3].map(() => shell.run({ script, timeoutSeconds: 50 })),
    )) {
      expect(stdout.length).toBe(30_000_000);
      expect(stderr).toContain(createHash('sha256').update(stdout).digest('hex'));
    }
  });

  test('survives a command that kills its own bash', async () => {
    expect((await shell.run({ script: sh`kill -9 $$`, timeoutSeconds: 30 })).code).toBe(137);
    expect((await shell.run({ script: sh`true`, timeoutSeconds: 30 })).code).toBe(0);
  });

  test('ends its commands and removes its private folder when the link closes', async () => {
    await shell.close();
    const { shell: cut, channel } = await open();
    const pid = await startSleeper(cut);
    const [own] = readdirSync(join(folder, 'run'));
    expect(statSync(join(folder, 'run', own!)).mode & 0o777).toBe(0o700);
    channel.stdin.end();
    await channel.ended;
    expect(alive(pid)).toBe(false);
    expect(readdirSync(join(folder, 'run'))).toEqual([]);
    await expect(cut.run({ script: sh`true`, timeoutSeconds: 1 })).rejects.toMatchObject({ fault: 'lost' });
  });

  test('gives up on a shell that stops answering', async () => {
    const { shell: hung, channel } = await open(3);
    channel.stdout.pause();
    await expect(hung.run({ script: sh`true`, timeoutSeconds: 0.1 })).rejects.toThrow('has not answered for 7 s');
    channel.stdout.resume();
  });

  test('says so when it has nowhere to write', async () => {
    const { shell: homeless } = await localShell('/dev/null/run');
    await expect(homeless.run({ script: sh`true`, timeoutSeconds: 5 })).rejects.toThrow(
      'cannot write to /dev/null/run',
    );
  });

  test('names the holder of the lock, which a child does not inherit', async () => {
    const { shell: second } = await open();
    expect(await shell.lock("ann's run\n$(x)")).toBeUndefined();
    expect(await shell.lock('again')).toBeUndefined();
    const child = await shell.run({ script: sh`sleep 20 >/dev/null 2>&1 & echo $!`, timeoutSeconds: 30 });
    expect(await second.lock('second')).toBe("ann's run\n$(x)");
    await shell.close();
    expect(await second.lock('second')).toBeUndefined();
    process.kill(Number(child.stdout));
  });

  test.each([0, 8])('waits out a holder whose heartbeat has stopped, though %d beats come late', async (late) => {
    const { shell: silent, channel } = await open(3);
    await silent.lock('silent');
    const pid = await startSleeper(silent);
    const write = channel.stdin.write.bind(channel.stdin);
    vi.spyOn(channel.stdin, 'write').mockImplementation((bytes) => request(sh`:`).equals(bytes) || write(bytes));
    // Once this is answered, no heartbeat is still on its way.
    await silent.run({ script: sh`true`, timeoutSeconds: 30, quick: true });
    const next = shell.lock('next');
    await sleep(1000);
    write(Buffer.concat(Array(late).fill(request(sh`:`))));
    expect(await next).toBeUndefined();
    await expect.poll(() => alive(pid), POLL).toBe(false);
  });
});
