import { AREAS, type Cause, type Finding } from '../../cluster/diagnosis.js';

/** A finding that no other explains. */
export interface RootCause extends Finding {
  /** The findings that it explains, directly or through others. */
  readonly symptoms: readonly Finding[];
}

/** A cause must rank before its symptom, so no two findings can explain each other. */
function rank({ area, follows = [] }: Finding): number {
  return AREAS.indexOf(area) * 2 + Number(follows.some((cause) => cause.area === area));
}

function matches(cause: Cause, { area, host }: Finding): boolean {
  return cause.area === area && (cause.host === undefined || host === undefined || cause.host === host);
}

/** The faults that nothing explains, the most basic first and each with its symptoms, and then the warnings. */
export function rootCausesFirst(findings: readonly Finding[]): RootCause[] {
  const roots: (Finding & { symptoms: Finding[] })[] = [];
  const faults: { finding: Finding; rank: number; symptoms: Finding[] }[] = [];
  for (const finding of findings.toSorted((left, right) => rank(left) - rank(right))) {
    const own = rank(finding);
    const causes = faults.filter(
      (fault) => fault.rank < own && finding.follows?.some((cause) => matches(cause, fault.finding)),
    );
    const cause = causes.find((fault) => fault.finding.host === finding.host) ?? causes[0];
    const symptoms = cause?.symptoms ?? [];
    if (cause) symptoms.push(finding);
    else roots.push({ ...finding, symptoms });
    if (!finding.warning) faults.push({ finding, rank: own, symptoms });
  }
  return [...roots.filter(({ warning }) => !warning), ...roots.filter(({ warning }) => warning)];
}
