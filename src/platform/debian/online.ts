// Installs from the host's sources.
import type { HostReader, HostWriter } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { sh } from '../../ssh/script.js';
import type { Package } from '../platform.js';
import { fitsVersion, makersVersion } from './dpkg.js';
import { refreshLists } from './lists.js';
import type { Order, Supply } from './packages.js';
import { download, transaction, type Transaction } from './transaction.js';

interface Offer {
  readonly version: string;
  readonly priority: number;
}

/** The versions of a package that a source has, newest first. */
function offersOf(name: string): Fact<Offer[]> {
  const script = sh`apt-cache -o APT::Cmd::Pattern-Only=true policy -- ${name}`;
  const parse = ({ stdout }: { stdout: string }): Offer[] =>
    [...stdout.matchAll(/^ (?:\*{3}| {3}) (\S+) (-?\d+).*\n +-?\d+ (?!\/var\/lib\/dpkg\/status)/gm)].map(
      ([, version = '', priority]) => ({ version, priority: Number(priority) }),
    );
  return namedFact(`versions of ${name}`, script, parse, { timeoutSeconds: 300 });
}

/** The package as apt-get takes it. apt knows only whole versions, with epoch and revision. */
async function nameForApt({ read }: HostReader, { name, version }: Package, hint: string): Promise<string> {
  if (version === undefined) return name;
  const offers = await read(offersOf(name));
  const fitting = offers.filter((offer) => fitsVersion(offer.version, version));
  const [best] = fitting.toSorted((left, right) => right.priority - left.priority);
  if (best && best.priority >= 0) return `${name}=${best.version}`;
  if (best) throw new StepError(`a pin in /etc/apt/preferences.d forbids ${name} ${version}`, { hint: 'Take it out.' });
  const known = [...new Set(offers.map((offer) => makersVersion(offer.version)))].slice(0, 8);
  const others = known.length > 0 ? `, only ${known.join(', ')}` : '';
  throw new StepError(`no source offers ${name} ${version}${others}`, { hint: hint || undefined });
}

/** A bare name would move it to the newest version. That is right only if it is damaged, and its own is gone. */
async function sameAgain({ read }: HostReader, name: string, { state }: Order): Promise<string> {
  const { version, damaged } = state.installed.get(name) ?? {};
  const isGone = damaged && !(await read(offersOf(name))).some((offer) => offer.version === version);
  return isGone ? name : `${name}=${version}`;
}

async function transactionFor(host: HostWriter, order: Order): Promise<Transaction> {
  const { added, again, options, vendors } = order;
  const notes = await refreshLists(host, vendors);
  const hint = [...notes, order.hint ?? ''].join(' ').trim();
  const names = await Promise.all([
    ...added.map((item) => nameForApt(host, item, hint)),
    ...again.map((name) => sameAgain(host, name, order)),
  ]);
  return { ...order, notes, words: [options, again.length > 0 ? ['--reinstall'] : [], 'install', '--', names] };
}

export const fromSources: Supply = (_, order, change) =>
  Promise.resolve({
    ...change,
    // apt does nothing after an interrupted dpkg, which only the transaction itself finishes.
    download: [...order.state.installed.values()].some(({ unfinished }) => unfinished)
      ? undefined
      : async (host) => {
          const spec = await transactionFor(host, order);
          // The transaction lifts provision's holds, which may also keep back what a named package depends on.
          await download(host, { ...spec, words: ['--ignore-hold', spec.words] });
        },
    apply: async (host) => transaction(host, await transactionFor(host, order)),
  });
