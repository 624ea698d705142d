// How far the image's start script has come. It restarts Db2 several times, so a connection alone proves nothing.
import { namedFact, type Fact } from '../../engine/fact.js';
import { requireDocker } from '../../facts/docker-containers.js';
import { sh, type Script } from '../../ssh/script.js';
import { CONTAINER } from './settings.js';

export const START_SECONDS = 20 * 60;
/** No setup takes this long, so the log of an older container is not read. */
const LONGEST_SETUP_SECONDS = 24 * 3600;

/**
 * Sets `$setup` to `over`, `running` or `unknown`, and `$step` to the start script's last line. IBM's script and ours
 * begin each step with `(*)`. A log without such a line was rotated, cannot be read, or is that of another script.
 */
export const readSetup: Script = sh`
  setup=unknown step='' age=0
  started=$(docker container inspect --format '{{if eq .State.Status "running"}}{{.State.StartedAt}}{{end}}' ${CONTAINER} 2>/dev/null)
  if [ -n "$started" ]; then
    age=$(($(date +%s) - $(date -d "$started" +%s)))
    [ "$age" -gt ${LONGEST_SETUP_SECONDS} ] ||
      step=$(docker logs --since "$started" ${CONTAINER} 2>&1 | sed -n '/Setup has completed/{p;q}; /^(\*)/p' | tail -n 1)
    case $step in
      *'Setup has completed'*) setup=over ;;
      '') [ "$age" -le ${START_SECONDS} ] || setup=over ;;
      *) setup=running ;;
    esac
  fi`;

export const secondsSinceStart: Fact<number> = namedFact(
  "age of Db2's container",
  sh`${requireDocker}; ${readSetup}; echo "$age"`,
  ({ stdout }) => Number(stdout),
  { slow: true },
);
