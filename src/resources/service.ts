import type { ApplyContext } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import type { Change, Resource, Write } from '../engine/task.js';
import { journalTail, unitState } from '../facts/units.js';
import { sh, type Script } from '../ssh/script.js';
import { checkWatch } from './service-watch.js';

export interface ServiceSpec {
  readonly name: string;
  /** Left out, it stays as it is. */
  readonly state?: 'running' | 'stopped';
  readonly enabled?: boolean;
  /** It is restarted when one of these files or folders differs from what it started with. */
  readonly watch?: readonly string[];
  /** It is reloaded, and not restarted, when a watched file changes. */
  readonly reloads?: boolean;
  /** Another reason to restart it, found in its live state. */
  readonly outdated?: string;
  /** A restart interrupts something that matters, so it needs consent and goes one host at a time. */
  readonly disruptive?: boolean;
  /** Runs the script that starts or restarts it, for a caller that also watches it come up. */
  readonly startWith?: (host: ApplyContext, script: Script) => Promise<unknown>;
}

const UNIT_TYPE = /\.(service|socket|timer|path|mount|automount|swap|slice|target)$/;

/** systemd refuses to start a socket whose service runs, so that service is stopped for the moment. */
function restartSocket(unit: string): Script {
  return sh`
    read -ra served <<<"$(systemctl show -p Triggers -- ${unit} | cut -d= -f2)"
    set --
    for one in \${served[@]+"\${served[@]}"}; do ! systemctl is-active --quiet -- "$one" || set -- "$@" "$one"; done
    systemctl stop -- ${unit} "$@"
    systemctl start -- ${unit}; code=$?
    [ $# = 0 ] || systemctl start -- "$@" || code=$?
    [ $code = 0 ]`;
}

function systemctlScript(verb: string, unit: string): Script {
  const action =
    verb === 'restart' && unit.endsWith('.socket') ? restartSocket(unit) : sh`systemctl ${verb} -- ${unit}`;
  return sh`[ "$(systemctl show -p NeedDaemonReload -- ${unit})" = NeedDaemonReload=no ] || systemctl daemon-reload
    systemctl reset-failed -- ${unit} 2>/dev/null || true
    { ${action}; } || { ${journalTail(unit)} >&2; exit 1; }`;
}

function editsUnit({ writes = {} }: Change, unit: string): boolean {
  return Object.keys(writes).some((path) =>
    [unit, `${unit}.d`].includes(/\/systemd\/system\/([^/]+)/.exec(path)?.[1] ?? ''),
  );
}

const daemonReload = (unit: string): Change => ({
  summary: `have systemd read the changed ${unit}`,
  apply: ({ run }) => run(sh`systemctl daemon-reload`),
});

export function service(spec: ServiceSpec): Resource {
  const { name, state, enabled, watch = [], reloads, outdated, disruptive } = spec;
  const { startWith = (host, script): Promise<unknown> => host.run(script) } = spec;
  const unit = UNIT_TYPE.test(name) ? name : `${name}.service`;
  const systemctl = (verb: string): Write => ({
    summary: `${verb} ${name}`,
    apply: ({ run }) => run(systemctlScript(verb, unit)),
  });

  return async (context) => {
    if (!/^[\w@:.\\-]+$/.test(name)) throw new StepError(`${JSON.stringify(name)} cannot be the name of a unit`);
    const [now, watched] = await Promise.all([
      context.read(unitState(unit)),
      checkWatch(context, unit, watch, reloads),
    ]);
    const needed = state === 'running' || enabled === true;
    if (!now.exists && !needed) return [];
    if (!now.exists && (await context.earlierChanges()).length === 0) {
      throw new StepError(`there is no unit ${unit}`, { hint: 'Install the package that brings it first.' });
    }
    const bringUp = (verb: string): Write => ({
      summary: `${verb} ${name}`,
      async apply(host) {
        await startWith(host, systemctlScript(verb, unit));
        if (watched.afterStart) await host.run(watched.afterStart);
      },
    });

    const changes = [...watched.setUp];
    if (now.masked && needed) changes.push(systemctl('unmask'));
    if (enabled === true && now.atBoot === 'disabled') changes.push(systemctl('enable'));
    if (enabled === false && now.atBoot === 'enabled') changes.push(systemctl('disable'));
    if (state === 'running' && !now.active) changes.push(bringUp('start'));
    if (state === 'stopped' && now.active) changes.push(systemctl('stop'));
    const reason = watched.changed.length > 0 ? `${watched.changed.join(', ')} changed` : outdated;
    const goesOn = now.active && state !== 'stopped';
    if (goesOn && reason) {
      const verb = reloads && !outdated ? 'reload' : 'restart';
      const risk = disruptive ? 'restart' : undefined;
      changes.push({ ...bringUp(verb), summary: `${verb} ${name}: ${reason}`, risk, affects: [unit] });
    } else if (goesOn && unit.endsWith('.timer')) {
      // A timer is nothing but its unit file, and takes up a new schedule without a restart.
      const edited = now.needsReload ?? (await context.earlierChanges()).some((change) => editsUnit(change, unit));
      if (edited) changes.push(daemonReload(unit));
    }
    return now.exists ? changes : changes.map((change) => ({ ...change, deferred: true }));
  };
}
