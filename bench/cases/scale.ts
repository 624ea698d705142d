import { join } from 'node:path';
import { checkout } from '../../lab/paths.js';
import type { Case, Verdict } from '../findings.js';
import { inTurn, timed, type Contender, type Series } from '../timing.js';

const [FEW, MANY] = [100, 500];
const MEMORY_MB = 500;
const PLANS = ['unchanged', 'upgrade', 'patch'];

/** What test/support/simulation.ts prints. */
interface Figures {
  readonly outcome: string;
  readonly commands: number;
  readonly bytes: number;
  readonly seconds: number;
  readonly peakMb: number;
}

async function simulate(nodes: number, plan: string): Promise<Figures> {
  const script = join(checkout, 'test/support/simulation.ts');
  const { output } = await timed([process.execPath, '--import', 'tsx', script, String(nodes), plan], checkout);
  const figures = JSON.parse(output) as Figures;
  if (figures.outcome !== 'done') throw new Error(`The plan "${plan}" of ${nodes} nodes did not succeed`);
  return figures;
}

async function measurePlan(plan: string, runs: number): Promise<[Series[], Verdict[]]> {
  const results = new Map<number, Figures>();
  let peakMb = 0;
  const of = (nodes: number): Contender => ({
    async run() {
      const figures = await simulate(nodes, plan);
      results.set(nodes, figures);
      peakMb = Math.max(peakMb, figures.peakMb);
      return { seconds: figures.seconds, output: '' };
    },
  });
  const series = Object.values(
    await inTurn(runs, { [`${plan}, ${FEW} nodes`]: of(FEW), [`${plan}, ${MANY} nodes`]: of(MANY) }),
  );
  const linear = (what: string, few = NaN, many = NaN): Verdict => ({
    target: `${plan}: at most ${MANY / FEW}x the ${what} for ${MANY / FEW}x the nodes`,
    measured: `${(many / few).toFixed(2)}x, at ${Number(many.toFixed(1))}`,
    met: many / few <= MANY / FEW,
  });
  const verdicts = [
    linear('commands', results.get(FEW)?.commands, results.get(MANY)?.commands),
    linear('bytes', results.get(FEW)?.bytes, results.get(MANY)?.bytes),
    linear('time', series[0]?.median, series[1]?.median),
    { target: `${plan}: under ${MEMORY_MB} MB`, measured: `${peakMb.toFixed(0)} MB`, met: peakMb < MEMORY_MB },
  ];
  return [series, verdicts];
}

export const scale: Case = {
  title: "A simulation of a large cluster's plans, on stand-ins for hosts",
  runs: 3,
  async measure(runs) {
    const results = [];
    for (const plan of PLANS) results.push(await measurePlan(plan, runs));
    return { series: results.flatMap(([series]) => series), verdicts: results.flatMap(([, verdicts]) => verdicts) };
  },
};
