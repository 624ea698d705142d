import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, expect, vi } from 'vitest';
import { FactLoader } from '../../../src/engine/fact-loader.js';
import { Fleet } from '../../../src/engine/fleet.js';
import { runningJobs } from '../../../src/engine/jobs.js';
import { ConnectionError } from '../../../src/ssh/connection.js';
import * as ssh from '../../../src/ssh/connector.js';
import { answer } from '../../support/fake-answers.js';
import { placed } from '../../support/fake-cluster.js';
import { bare } from '../../support/host-states.js';

export { cli, inFolderWith, jsonLines } from '../cli/support.js';

/** A file in test/fixtures/released/, whose README says where each came from. */
export const released = (path = '') => join(import.meta.dirname, '../../fixtures/released', path);
export const releasedJson = (path) => JSON.parse(readFileSync(released(path), 'utf8'));

/**
 * A stand-in for SSH, so that whole commands run without a network. The fake host answers the built-in facts, from
 * `states` or else as a bare host. Any other command prints what `answers` has for a part of its text, or fails.
 */
export const standIn = freshState();

function freshState() {
  return { states: {}, down: [], answers: [], logins: [], commands: [], targets: new Map(), onLogin: () => undefined };
}

/** It also knows `systemctl get-default` and `set-default`, which the example in docs/api.md uses. */
function outputOf(host, script) {
  const [, target] = /systemctl set-default (\S+)/.exec(script) ?? [];
  if (target) standIn.targets.set(host, target);
  if (script.includes('systemctl get-default') || target) return standIn.targets.get(host) ?? 'graphical.target';
  if (script.startsWith(runningJobs.source)) return '';
  const output = standIn.answers.find(([part]) => script.includes(part))?.[1];
  return typeof output === 'function' ? output(script) : output;
}

const realMachine = Fleet.prototype.machine;

function fakeMachine(host) {
  const machine = realMachine.call(this, host);
  machine.facts.read = async (fact, fresh) => {
    if (!fact.name) return FactLoader.prototype.read.call(machine.facts, fact, fresh);
    await machine.shell();
    const all = placed({ ...standIn.states, [host.name]: standIn.states[host.name] ?? bare() });
    const own = all.find(({ name }) => name === host.name);
    return answer(own, all, fact);
  };
  return machine;
}

async function connect(host) {
  standIn.logins.push(host);
  standIn.onLogin();
  if (standIn.down.includes(host.name)) throw new ConnectionError('unreachable', `cannot reach ${host.name}`, 'Wait.');
  return {
    user: 'admin',
    roundTrips: 1,
    async run(command) {
      standIn.commands.push({ host: host.name, ...command });
      const stdout = outputOf(host.name, `${command.script.source}\n${command.stdin ?? ''}`);
      if (stdout) command.onLine?.(stdout);
      // `--timings` leaves out a step that took no time at all.
      await sleep(2);
      return { code: stdout === undefined ? 3 : 0, stdout: Buffer.from(stdout ?? ''), stderr: '', timedOut: false };
    },
    lock: async () => undefined,
    close: async () => undefined,
  };
}

beforeEach(() => {
  Object.assign(standIn, freshState());
  vi.spyOn(ssh, 'createConnector').mockReturnValue({ connect, close: async () => undefined });
  vi.spyOn(Fleet.prototype, 'machine').mockImplementation(fakeMachine);
  // The developer's own ~/.ssh must not show in what is compared.
  vi.stubEnv('HOME', released('no-home'));
  // The frozen output names that home, so caches go elsewhere.
  const cache = mkdtempSync(join(tmpdir(), 'provision-cache-'));
  vi.stubEnv('XDG_CACHE_HOME', cache);
  return () => rmSync(cache, { recursive: true });
});

export const [text, number, boolean] = [String, Number, Boolean].map((type) => expect.any(type));
export const time = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/);

/** Matches a list that has these items, each with at least these keys. It may have other items too. */
export const including = (...items) => expect.arrayContaining(items.map((item) => expect.objectContaining(item)));
