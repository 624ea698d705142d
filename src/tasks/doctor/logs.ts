// Picks the lines of a program's log that say what is wrong.
import { namedFact, type Fact } from '../../engine/fact.js';
import { linesOf } from '../../facts/text.js';
import { journalTail } from '../../facts/units.js';
import { sh, type Script } from '../../ssh/script.js';

const ROUTINE = /level=(info|debug)|"level":"(info|debug)"|^I\d{4} |^Flag --|^modprobe: |^\s/;
const SYSTEMD_ROUTINE =
  /^(Start(ing|ed)|Stopp(ing|ed)|Failed to start) |^\S+\.service:? (Scheduled restart|Failed with|Consumed|Deactivated|Main process|Start request|Found left|Unit process|This usually|Referenced but|holdoff|failed)/i;
/** The time, process and source line that klog, logrus and zap put before a message. */
const PREFIX = /^[EWF]\d{4} [\d:.]+ +\d+ \S+\] |^time="[^"]*" |(?<=^\{"level":"\w+",)"ts":"[^"]*",/;

/** The last distinct lines that are not routine. */
export function complaintsIn(log: string, count = 4): string[] {
  const lines = linesOf(log).filter((line) => !ROUTINE.test(line) && !SYSTEMD_ROUTINE.test(line));
  const newestFirst = new Set(lines.map((line) => line.replace(PREFIX, '')).reverse());
  return [...newestFirst].slice(0, count).reverse();
}

/** What a unit complained of in its last run. One that is restarted in a loop may not have got that far yet. */
export function complaintsOf(unit: string, about = ''): Fact<string[]> {
  return namedFact(
    `complaints of ${unit}`,
    journalTail(unit, 400),
    ({ stdout }) => {
      const [last = [], earlier = []] = stdout
        .split(/^(?=Starting |Started )/m)
        .map((run) =>
          complaintsIn(
            run
              .split('\n')
              .filter((line) => line.includes(about))
              .join('\n'),
          ),
        )
        .reverse();
      return last.length > 0 ? last : earlier;
    },
    // This only adds detail to a finding, which a failure here must not replace.
    { codes: 'any', slow: true },
  );
}

/** The end of the newest log that is not empty, among the containers whose folders in /var/log/pods match a pattern. */
export function podLog(folders: Script, lines: number): Script {
  return sh`
    newest=
    for log in /var/log/pods/${folders}/*.log; do
      if [ -s "$log" ] && [ "$log" -nt "$newest" ]; then newest=$log; fi
    done
    [ -z "$newest" ] || tail -n ${lines} "$newest" | cut -d ' ' -f 4-`;
}
