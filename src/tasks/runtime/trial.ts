// A runtime's new config is first shown to the program. If it then fails to start all the same, the old one is put back.
import type { ApplyContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { Change, Guard, Resource } from '../../engine/task.js';
import { complaintsSince } from '../../facts/units.js';
import type { ServiceSpec } from '../../resources/service.js';
import { sh, type Script } from '../../ssh/script.js';

const WORKING = '/var/lib/provision/working';
const START_SECONDS = 300;

export interface Runtime {
  /** Its unit, and its key under `runtime` in the inventory. */
  readonly name: 'docker' | 'containerd';
  readonly package: string;
  readonly path: string;
  /** Checks the config in the file `$config`, and starts nothing. */
  readonly validate: Script;
  /** What `validate` says when it cannot judge. */
  readonly cannotJudge: RegExp;
  /** Fails if it has started but is of no use. */
  readonly works: Script;
  /** Wraps the script that starts it. */
  readonly aroundStart?: (host: ApplyContext, script: Script) => Promise<Script>;
}

function verdictOn({ name, path, validate, cannotJudge }: Runtime, content: string): Fact<string | undefined> {
  const script = sh`
    config=$(mktemp /run/provision-verdict.XXXXXX) && cat >"$config" || exit 126
    trap 'rm -f "$config"' EXIT
    ${validate} >/dev/null`;
  return namedFact(
    `${name}'s verdict on the config`,
    script,
    ({ code, stderr }) => {
      // A program that is not installed yet judges at the step's turn.
      const rejects = code > 0 && code < 126 && !cannotJudge.test(stderr);
      return rejects ? stderr.trim().replace(/\/run\/provision-verdict\.\w+/g, path) : undefined;
    },
    { codes: 'any', stdin: content, slow: true },
  );
}

/** Refuses a config that the installed program rejects. */
export function accepts(runtime: Runtime, content: string): Guard {
  return async ({ read, earlierChanges }) => {
    const [output, earlier] = await Promise.all([read(verdictOn(runtime, content)), earlierChanges()]);
    // Another version may know the key, and is asked once it is installed.
    if (output === undefined || earlier.some(({ packages }) => packages?.includes(runtime.package))) return [];
    throw new Refusal(`${runtime.name} rejects the settings that ${runtime.path} would have`, {
      output,
      hint: `Correct runtime.${runtime.name} in the inventory, or the file if the setting is only there.`,
    });
  };
}

/** `on_trial` succeeds while the file is still what provision wrote after it had kept `$copy`. */
function functions({ name, path }: Runtime): Script {
  return sh`copy=${WORKING}/${name}
    on_trial() { [ -f ${path} ] && grep -qsx "$(sha256sum <${path} | cut -c -64)" "$copy.trial"; }`;
}

/** Keeps the config that the runtime runs with before `config` replaces it. After an interrupted run, the older copy stays. */
export function keepingWhatWorks(runtime: Runtime, config: Resource): Resource {
  const { name, path } = runtime;
  const withCopy = (change: Change): Change => {
    const digest = change.writes?.[path];
    if (!digest) return change;
    const script = sh`# keep the config that works
      ${functions(runtime)}
      if ! on_trial; then
        rm -f "$copy" "$copy.trial"
        systemctl is-active --quiet ${name} || exit 0
        install -d -m 700 ${WORKING}
        [ ! -e ${path} ] || { cp -pL ${path} "$copy"; sync "$copy"; }
      fi
      echo ${digest} >>"$copy.trial"`;
    return {
      ...change,
      async apply(host) {
        await host.run(script);
        await change.apply(host);
      },
    };
  };
  return async (context) => (await config(context)).map((change) => (change.passive ? change : withCopy(change)));
}

/** One job, so that a dropped link does not leave the runtime down. */
export function startOrPutBack(runtime: Runtime): NonNullable<ServiceSpec['startWith']> {
  const { name, path, works, aroundStart } = runtime;
  return async (host, start) => {
    const script = sh`# start ${name}
      ${functions(runtime)}
      comes_up() { timeout ${START_SECONDS} bash -euc ${start.source} >"$said" 2>&1 && ${works}; }
      said=$(mktemp); trap 'rm -f "$said"' EXIT
      since=$(date '+%F %T')
      if comes_up; then rm -f "$copy" "$copy.trial"; exit 0; fi
      ${complaintsSince(`${name}.service`)} || cat "$said"
      on_trial || exit 1
      target=$(readlink -f ${path})
      if [ -e "$copy" ]; then
        cp -a "$target" "$target.provision"; cat "$copy" >"$target.provision"; sync "$target.provision"
        mv "$target.provision" "$target"
      else rm "$target"; fi
      rm -f "$copy" "$copy.trial"
      if comes_up; then outcome='runs again'; else outcome='does not start with it either'; fi
      echo ${`The earlier ${path} is back, and ${name}`} "$outcome."
      exit 1`;
    return host.job(`${name}-start`, (await aroundStart?.(host, script)) ?? script, {
      failure: `${name} does not come up with its settings`,
      hint: `Correct runtime.${name} in the inventory, or mend what ${name} names, and run again.`,
    });
  };
}
