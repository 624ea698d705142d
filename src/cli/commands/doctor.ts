import { access, constants, lstat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { stringify } from 'yaml';
import { timeStamp } from '../../cluster/backup/make-archive.js';
import type { Finding } from '../../cluster/diagnosis.js';
import { clusterName } from '../../cluster/endpoint.js';
import { StepError } from '../../engine/errors.js';
import { inputError, InputError } from '../../inventory/errors.js';
import { resolveSecrets } from '../../inventory/secrets.js';
import { describeFileError, resolvePath } from '../../inventory/text-file.js';
import { release } from '../../package-root.js';
import { allSections } from '../../playbook/section.js';
import { diagnosisView } from '../../report/doctor.js';
import { paragraphs, render, type Line } from '../../report/lines.js';
import { warningLine } from '../../report/problems.js';
import { count } from '../../report/words.js';
import { sh } from '../../ssh/script.js';
import { diagnose, type Diagnosis } from '../../tasks/doctor/examine.js';
import { writeArchive } from '../../tasks/doctor/report/archive.js';
import { collectFiles, type Collected } from '../../tasks/doctor/report/collect.js';
import { credentialsInSettings, shareableInventory } from '../../tasks/doctor/report/inventory.js';
import { scrubbed } from '../../tasks/doctor/scrub.js';
import { features } from '../../tasks/features.js';
import type { Flags } from '../flags.js';
import { EXIT, printResult, type ExitCode, type Invocation } from '../invocation.js';
import { openProject, type Project } from '../project.js';
import { withSession, type Session } from '../session.js';

const LONGEST_EVIDENCE = 500;

type Mask = (text: string) => string;

interface Report {
  readonly file: string;
  readonly files: number;
  readonly missing: Collected['missing'];
}

async function newReportPath(named: string): Promise<string> {
  if (!named.trim()) throw new InputError('--report is empty');
  const file = resolvePath('.', named);
  if (await lstat(file).catch(() => undefined)) {
    throw inputError({ file }, 'it exists, and a report never replaces a file; name another');
  }
  await access(dirname(file), constants.W_OK).catch((error: unknown) => {
    throw inputError({ file: dirname(file) }, describeFileError(error));
  });
  return file;
}

/** A report needs no secret, but it can mask by value only those that it knows. */
async function resolveWhatCanBe({ inventory, terminal }: Project): Promise<void> {
  const keys = allSections.map(({ key }) => key);
  await resolveSecrets(inventory, keys).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
    const lead = 'the report masks the copies of this secret that the hosts have, as it cannot be read here';
    terminal.err.print(error.problems.map(({ message }) => warningLine(`${lead}: ${message}`)));
  });
}

/** A command that is pasted has to log in as this one did. Variables are left out, as they may be secrets. */
function withLoginFlags(diagnosis: Diagnosis, flags: Flags): Diagnosis {
  const words = [
    ...(flags.user ? ['-u', flags.user] : []),
    ...(flags.privateKey ? ['--private-key', flags.privateKey] : []),
    ...(flags.vaultPasswordFile ? ['--vault-password-file', flags.vaultPasswordFile] : []),
    ...[flags.askPass && '-k', flags.askBecomePass && '-K', flags.askVaultPass && '-J'].flatMap((word) => word || []),
  ];
  if (words.length === 0) return diagnosis;
  const one = <T extends Finding>(finding: T): T => ({
    ...finding,
    command: finding.command?.replace(/^provision \S+/, (start) => `${start} ${sh`${words}`.source}`),
  });
  return {
    ...diagnosis,
    findings: diagnosis.findings.map((root) => ({ ...one(root), symptoms: root.symptoms.map(one) })),
  };
}

/** A line is masked before it is shortened, as half a secret would not be recognised. */
function masked(diagnosis: Diagnosis, mask: Mask, quotes: (finding: Finding) => boolean = () => true): Diagnosis {
  const shown = (line: string): string =>
    line.length > LONGEST_EVIDENCE ? `${line.slice(0, LONGEST_EVIDENCE)}...` : line;
  const one = (finding: Finding): Finding => ({
    area: finding.area,
    host: finding.host,
    summary: mask(finding.summary),
    evidence: quotes(finding) ? (finding.evidence ?? []).flatMap((text) => mask(text).split('\n')).map(shown) : [],
    advice: finding.advice,
    command: finding.command,
    warning: finding.warning ?? false,
  });
  return {
    ...diagnosis,
    findings: diagnosis.findings.map((root) => ({ ...one(root), symptoms: root.symptoms.map(one) })),
    notChecked: diagnosis.notChecked.map((unchecked) => ({ ...unchecked, reason: mask(unchecked.reason) })),
  };
}

async function writeReport({ fleet, inventory }: Session, file: string, found: Diagnosis, mask: Mask): Promise<Report> {
  const collected = await collectFiles(fleet.reader, features);
  fleet.signal.throwIfAborted();
  const missing = collected.missing.map((one) => ({ ...one, reason: mask(one.reason) }));
  // A workload's evidence is its own log, and only its owner knows what in there is secret.
  const diagnosis = masked(found, mask, ({ area }) => area !== 'workload');
  const about = { provision: release(), node: process.version, madeAt: new Date(), missing };
  const texts: [string, string][] = [
    ['about.yml', stringify(about)],
    [
      'diagnosis.txt',
      `${diagnosisView(diagnosis)
        .map((line) => render(line))
        .join('\n')}\n`,
    ],
    ['diagnosis.json', `${JSON.stringify(diagnosis, undefined, 2)}\n`],
    ['inventory.yml', mask(stringify(shareableInventory(inventory, allSections)))],
    ...[...collected.files].sort().map(([path, text]): [string, string] => [path, mask(text)]),
  ];
  const folder = `${clusterName(inventory)}-report-${timeStamp(about.madeAt)}`;
  await writeArchive(file, new Map(texts.map(([path, text]) => [`${folder}/${path}`, text]))).catch(
    (error: unknown) => {
      throw new StepError(`cannot write ${file}: ${describeFileError(error)}`);
    },
  );
  return { file, files: texts.length, missing };
}

function reportLines({ file, files, missing }: Report): Line[] {
  return [
    `Wrote ${file} with ${count(files, 'file')}. Its secrets are masked, but it shows host names and addresses.`,
    ...missing.map((one) => warningLine(`the report lacks ${one.file ?? 'this host'}: ${one.reason}`, one.host)),
  ];
}

export async function doctor(invocation: Invocation<{ report?: string }>): Promise<ExitCode> {
  const project = await openProject(invocation);
  const file = invocation.flags.report === undefined ? undefined : await newReportPath(invocation.flags.report);
  if (file) await resolveWhatCanBe(project);

  return withSession(project, {}, async (session) => {
    const { fleet, inventory } = session;
    credentialsInSettings(inventory, allSections).forEach(fleet.reader.conceal);
    const mask: Mask = (text) => scrubbed(fleet.redactor.text(text));
    const found = await diagnose(fleet.reader, features);
    const report = file ? await writeReport(session, file, found, mask) : undefined;
    fleet.signal.throwIfAborted();
    const diagnosis = withLoginFlags(masked(found, mask), session.flags);
    printResult(session, { ...diagnosis, report }, [
      ...diagnosisView(diagnosis),
      ...paragraphs(report ? reportLines(report) : []),
    ]);
    return diagnosis.ok ? EXIT.done : EXIT.failed;
  });
}
