import type { FleetReader, HostReader } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import { namedFact, type Fact, type FactOutput } from '../../engine/fact.js';
import type { Change, Resource } from '../../engine/task.js';
import { lines, sh } from '../../ssh/script.js';
import { asInstance, requireSetupOver, sqlText } from './clp.js';
import { readScripts, type SqlScript } from './script-files.js';
import { compareScripts, editName, type Progress } from './script-progress.js';
import { db2Section, type Db2Settings } from './settings.js';

const TABLE = 'PROVISION.SCRIPTS';
const CREATE_TABLE = `create table ${TABLE} (NAME_HEX varchar(510) not null primary key, NAME varchar(1024) not null, SHA256 char(64) not null, RAN_AT timestamp not null)`;
const NO_TABLE = 'SQL0204N';
const SCRIPT_SECONDS = 6 * 3600;

export function loadScripts({ inventory }: Pick<FleetReader, 'inventory'>): Promise<SqlScript[]> {
  const folder = inventory.get(db2Section)?.scripts;
  return folder === undefined ? Promise.resolve([]) : readScripts(folder);
}

/** Names are compared in hexadecimal, which no code page of the database or its client can change. */
const keyOf = (name: string): string => Buffer.from(name).toString('hex');

/** The digest of each script that has run, by name. Undefined while the database does not answer. */
function recordedScripts(database: string): Fact<ReadonlyMap<string, string> | undefined> {
  const query = sh`
    db2 connect to ${database} >/dev/null || exit 3
    db2 -x ${`select SHA256 || ':' || NAME_HEX from ${TABLE}`}
    [ $? -lt 4 ] && echo complete
    db2 terminate >/dev/null`;
  const script = sh`${requireSetupOver}; ${asInstance(query)}`;
  const options = { codes: 'any', slow: true, timeoutSeconds: 120 } as const;
  return namedFact(`scripts that ran on ${database}`, script, parseRecord, options);
}

function parseRecord({ stdout }: FactOutput): ReadonlyMap<string, string> | undefined {
  if (stdout.includes(NO_TABLE)) return new Map();
  if (!/^complete$/m.test(stdout)) return undefined;
  return new Map(
    [...stdout.matchAll(/^(\w{64}):(\w+)/gm)].map(([, digest = '', key = '']) => [
      Buffer.from(key, 'hex').toString(),
      digest,
    ]),
  );
}

/** Undefined while the database does not answer. */
export async function scriptProgress(
  { read }: Pick<HostReader, 'read'>,
  database: string,
  scripts: readonly SqlScript[],
): Promise<Progress | undefined> {
  const ran = await read(recordedScripts(database));
  return ran && compareScripts(scripts, ran);
}

export function scriptsRun({ database, acceptEdits = [] }: Db2Settings, scripts: readonly SqlScript[]): Resource {
  return async (context) => {
    const progress = await scriptProgress(context, database, scripts);
    if (!progress) return [runUnknownScripts(database)];
    const { pending, edited, renamed } = progress;
    const refused = edited.filter((script) => !acceptEdits.includes(editName(script)));
    if (refused.length > 0) {
      const names = refused.map(({ name }) => name).join(', ');
      const line = `acceptEdits: ${JSON.stringify([...acceptEdits, ...refused.map(editName)])}`;
      throw new Refusal(`${names} ${refused.length > 1 ? 'were' : 'was'} edited after running on ${database}`, {
        hint: `Undo the edit, and put the change into a new script. If the database needs no change, accept the edit without running it: put ${line} under db2.`,
      });
    }
    const notes = [
      ...renamed.map(({ script, from }) => ({ script, from, text: `${from} is now ${script.name}` })),
      ...edited.map((script) => ({ script, from: script.name, text: `the edit of ${script.name} is accepted` })),
    ];
    return [
      ...(notes.length > 0 ? [amendRecord(database, notes)] : []),
      ...pending.map((script) => runScript(database, script)),
    ];
  };
}

interface Amendment {
  readonly script: SqlScript;
  /** The name under which it ran. */
  readonly from: string;
  readonly text: string;
}

/** One transaction. The rows first get keys that no name has, as scripts may have swapped names. */
function amendRecord(database: string, notes: readonly Amendment[]): Change {
  const update = (key: string, values: string): string =>
    `update ${TABLE} set ${values} where NAME_HEX = ${sqlText(key)}`;
  const statements = [
    ...notes.map(({ from }, index) => update(keyOf(from), `NAME_HEX = 'moving ${index}'`)),
    ...notes.map(({ script: { name, sha256 } }, index) =>
      update(`moving ${index}`, `NAME_HEX = '${keyOf(name)}', NAME = ${sqlText(name)}, SHA256 = '${sha256}'`),
    ),
  ];
  const inContainer = sh`
    trap 'db2 rollback >/dev/null; db2 terminate >/dev/null' EXIT
    export DB2CODEPAGE=1208
    db2 connect to ${database} >/dev/null || exit
    ${lines(statements.map((statement) => sh`db2 +c ${statement} </dev/null || exit`))}
    db2 commit`;
  return {
    summary: `record in ${database}, running nothing, that ${notes.map(({ text }) => text).join(', and ')}`,
    // Hundreds of scripts may be renumbered at once, which no command line would hold.
    apply: ({ run }) => run(asInstance(sh`bash -s`), { stdin: `{ ${inContainer.source}\n}` }),
  };
}

/** What a plan shows while the database is down. Db2 is up by this step's turn, so it is applied only if the record is unreadable. */
function runUnknownScripts(database: string): Change {
  return {
    summary: `run the scripts that ${database} has not run yet`,
    deferred: true,
    apply: () => Promise.reject(new StepError(`cannot read ${TABLE} in ${database}, so no script was run`)),
  };
}

/** A script and its record are one transaction. `db2` is never in a subshell here, where it would lose the connection. */
function runScript(database: string, script: SqlScript): Change {
  const values = [keyOf(script.name), script.name, script.sha256].map(sqlText).join(', ');
  const note = sh`db2 ${`insert into ${TABLE} values (${values}, current timestamp)`}`;
  const inContainer = sh`
    file=$(mktemp) || exit
    trap 'rm -f "$file"; db2 rollback >/dev/null; db2 terminate >/dev/null' EXIT
    cat >"$file" || exit
    export DB2CODEPAGE=1208
    db2 connect to ${database} || exit
    db2 ${`select count(*) from ${TABLE}`} >/dev/null || db2 ${CREATE_TABLE} || exit
    db2 +c -s -t -f "$file"
    [ $? -lt 4 ] || exit 1
    # The script may have ended its connection.
    ${note} >/dev/null || { db2 commit >/dev/null; db2 connect to ${database} >/dev/null && ${note}; }`;
  const hint = `Its work since its last COMMIT was rolled back. Mend ${script.name} and run again.`;
  const command = sh`# run a script of db2.scripts
        printf %s ${script.text} | ${asInstance(inContainer)}`;
  return {
    summary: `run ${script.name} on ${database}`,
    apply: ({ job }) => job('db2-script', command, { timeoutSeconds: SCRIPT_SECONDS, hint }),
  };
}
