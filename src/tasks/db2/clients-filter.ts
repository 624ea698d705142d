// The nftables table that filters Db2's port. firewalld and ufw cannot: Docker rewrites and accepts the packets to a
// published port before they see them. A table of its own comes earlier, and neither their reload nor Docker touches it.
import { namedFact, type Fact } from '../../engine/fact.js';
import { linesOf } from '../../facts/text.js';
import { renderTemplate } from '../../resources/template.js';
import { sh } from '../../ssh/script.js';
import { CONTAINER_PORT } from './settings.js';

export const TABLE = 'provision-db2';
export const EVERY_ADDRESS = '0.0.0.0';

export interface Source {
  /** An address, or a network that is larger than one. */
  readonly range: string;
  /** What it stands for: `host NAME`, `pods`, `subnet` or `listed`. */
  readonly origin: string;
}

export interface Filter {
  /** Each as `address:port`. */
  readonly endpoints: readonly string[];
  readonly sources: readonly Source[];
}

export interface FoundFilter extends Filter {
  /** The verdict of each rule in order, so that a rule that someone added or removed shows. */
  readonly verdicts: readonly string[];
}

export function filterText({ endpoints, sources }: Filter): string {
  const matches = endpoints.map((endpoint) => {
    const [address, port] = endpoint.split(':');
    return `${address === EVERY_ADDRESS ? 'fib daddr type local' : `ip daddr ${address}`} tcp dport ${port}`;
  });
  return renderTemplate('db2/clients.nft.ejs', { table: TABLE, matches, sources, containerPort: CONTAINER_PORT });
}

/** Reads both the file and what `nft list` prints, which words the same rules differently from release to release. */
export function parseFilter(text: string): FoundFilter | undefined {
  const rules = linesOf(text).filter((line) => !/^\s*(#|type )/.test(line));
  if (!rules.some((line) => line.startsWith(`table ip ${TABLE} {`))) return undefined;
  const all = (pattern: RegExp): RegExpExecArray[] =>
    rules.map((rule) => pattern.exec(rule)).filter((found) => !!found);
  return {
    endpoints: all(/^\s*(?:ip daddr (\S+)|fib daddr type \w+) tcp dport (\d+) jump/).map(
      ([, address = EVERY_ADDRESS, port]) => `${address}:${port}`,
    ),
    sources: all(/^\s*ip saddr ([\d./]+) accept(?: comment "(.*)")?/).map(([, range = '', origin = 'listed']) => ({
      range,
      origin,
    })),
    verdicts: all(/(?:^|\s)(accept|drop|jump|goto|return|reject|dormant)\b/).map(([, verdict = '']) => verdict),
  };
}

const NO_NFT = 3;

export const liveFilter: Fact<{ hasNft: boolean; filter?: FoundFilter }> = namedFact(
  "the filter of Db2's port",
  sh`
    type -P nft >/dev/null || exit ${NO_NFT}
    tables=$(nft list tables) || exit
    ! grep -qx ${`table ip ${TABLE}`} <<<"$tables" || nft -nn list table ip ${TABLE}`,
  ({ code, stdout }) => ({ hasNft: code !== NO_NFT, filter: parseFilter(stdout) }),
  { codes: [0, NO_NFT], absent: /not supported/i, slow: true, buffered: true },
);
