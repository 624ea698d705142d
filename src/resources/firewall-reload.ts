// firewalld takes up a new address set or zone only by a reload, which replaces its running rules with the saved ones.
// A running rule may be the one that admits SSH, so each difference is put back, and none of them is saved.
import type { ApplyContext } from '../engine/context.js';
import { unitState } from '../facts/units.js';
import { namedFact } from '../engine/fact.js';
import { parseReply, type BusValue } from '../facts/busctl.js';
import { FIREWALLD_CALLS } from '../facts/firewalld.js';
import { linesOf, wordsOf } from '../facts/text.js';
import { ufwOf } from '../facts/ufw.js';
import { lines, sh, type Script } from '../ssh/script.js';

/** A zone, a policy, an address set or a list of direct rules. The last has no saved form here. */
interface Part {
  readonly kind: string;
  readonly name: string;
  readonly live: readonly BusValue[];
  readonly saved: readonly BusValue[];
}

const listOf = (value: BusValue | undefined): readonly BusValue[] => (typeof value === 'object' ? value : []);
const wordsIn = (value: BusValue | undefined): string[] =>
  typeof value === 'string' ? [value] : listOf(value).flatMap(wordsIn);
const without = (items: readonly BusValue[], others: readonly BusValue[]): BusValue[] => {
  const known = new Set(others.map((item) => JSON.stringify(item)));
  return items.filter((item) => !known.has(JSON.stringify(item)));
};

const NONE = 'as 0';

const runningRules = namedFact(
  "firewalld's running rules",
  sh`
    set -eo pipefail; ${FIREWALLD_CALLS}
    names() { call "$root" "$@" | tr ' ' '\n' | sed -n 's/^"\(.*\)"$/\1/p'; }
    # Something whose file is gone has no saved form, and the reload ends it.
    saved() { path=$(text "$root"/config "$bus".config "$1" s "$2" 2>/dev/null); }
    zones=$(names "$bus".zone getZones)
    for name in $zones; do
      saved getZoneByName "$name" || continue
      # Where both calls exist, the older one answers with the saved rules in place of an empty list.
      if live=$(call "$root" "$bus".zone getZoneSettings2 s "$name" 2>/dev/null); then
        printf 'zone %s\n%s\n' "$name" "$live"
        call "$path" "$bus".config.zone getSettings2
      else
        echo old-zone "$name"
        call "$root" "$bus" getZoneSettings s "$name"
        call "$path" "$bus".config.zone getSettings
      fi
    done
    # Policies came with firewalld 0.9.
    for name in $(names "$bus".policy getPolicies 2>/dev/null); do
      saved getPolicyByName "$name" || continue
      echo policy "$name"
      call "$root" "$bus".policy getPolicySettings s "$name"
      call "$path" "$bus".config.policy getSettings
    done
    for name in $(names "$bus".ipset getIPSets); do
      saved getIPSetByName "$name" || continue
      echo ipset "$name"
      call "$root" "$bus".ipset getEntries s "$name"
      call "$path" "$bus".config.ipset getEntries
    done
    for name in Chain Rule Passthrough; do
      echo direct $name
      call "$root" "$bus".direct getAll"$name"s
      echo ${NONE}
    done`,
  ({ stdout }): Part[] =>
    linesOf(stdout).flatMap((line, index, all) => {
      if (index % 3 !== 0) return [];
      const [kind = '', name = ''] = line.split(' ');
      const reply = (offset: number): readonly BusValue[] => listOf(parseReply(all[index + offset] ?? ''));
      return { kind, name, live: reply(1), saved: reply(2) };
    }),
  { slow: true },
);

/** The keys of a zone's settings, by the name that their methods have. */
const ZONE_BINDINGS = { Interface: 'interfaces', Source: 'sources' };
const ZONE_RULES = {
  Service: 'services',
  Port: 'ports',
  IcmpBlock: 'icmp_blocks',
  ForwardPort: 'forward_ports',
  RichRule: 'rules_str',
  Protocol: 'protocols',
  SourcePort: 'source_ports',
  Masquerade: 'masquerade',
  IcmpBlockInversion: 'icmp_block_inversion',
};
/** Before 0.9, the settings have no keys, and come in this order after five others. */
const OLD_ORDER = wordsOf(
  'services ports icmp_blocks masquerade forward_ports interfaces sources rules_str protocols source_ports icmp_block_inversion',
);

function withKeys(values: readonly BusValue[]): BusValue[] {
  return OLD_ORDER.map((key, index) => [key, values[index + 5] ?? []]);
}

/** firewalld leaves out an empty list. A switch counts as a list that has one item while it is on. */
function itemsOf(settings: readonly BusValue[], key: string): readonly BusValue[] {
  const value = settings.map(listOf).find(([found]) => found === key)?.[1];
  return value === 'true' ? [[]] : listOf(value);
}

function differ(a: readonly BusValue[], b: readonly BusValue[]): boolean {
  return without(a, b).length + without(b, a).length > 0;
}

interface Calls {
  /** They come first, as a source can be in only one zone. */
  readonly removals?: readonly Script[];
  readonly additions: readonly Script[];
}

function zoneCalls({ name, live, saved }: Part): Calls {
  const call = (method: string, item: BusValue, timed = false): Script => {
    const words = [name, ...wordsIn(item)];
    // A lifetime of 0 is no limit. firewalld does not tell how long a timed rule has left.
    return sh`again zone ${method} ${'s'.repeat(words.length) + (timed ? 'i' : '')} ${words} ${timed ? [0] : []}`;
  };
  const only = (here: readonly BusValue[], there: readonly BusValue[], key: string): BusValue[] =>
    without(itemsOf(here, key), itemsOf(there, key));
  const kinds = Object.entries({ ...ZONE_BINDINGS, ...ZONE_RULES });
  return {
    removals: kinds.flatMap(([kind, key]) => only(saved, live, key).map((item) => call(`remove${kind}`, item))),
    additions: kinds.flatMap(([kind, key]) =>
      only(live, saved, key).map((item) =>
        kind in ZONE_BINDINGS
          ? call(`changeZoneOf${kind}`, item)
          : call(`add${kind}`, item, kind !== 'IcmpBlockInversion'),
      ),
    ),
  };
}

const POLICY_TYPES = {
  ...{ services: 'as', icmp_blocks: 'as', rich_rules: 'as', protocols: 'as', ingress_zones: 'as', egress_zones: 'as' },
  ...{ ports: 'a(ss)', source_ports: 'a(ss)', forward_ports: 'a(ssss)', masquerade: 'b' },
};

function policyCalls({ name, live, saved }: Part): Calls {
  const entries = Object.entries(POLICY_TYPES).flatMap(([key, type]) => {
    const now = itemsOf(live, key);
    // The length of a switch's list is its value, too.
    return differ(now, itemsOf(saved, key)) ? [[key, type, now.length, ...wordsIn(now)]] : [];
  });
  const call = sh`again policy setPolicySettings 'sa{sv}' ${name} ${entries.length} ${entries}`;
  return { additions: entries.length > 0 ? [call] : [] };
}

function setCalls({ name, live, saved }: Part): Calls {
  return {
    additions: differ(live, saved) ? [sh`again ipset setEntries sas ${name} ${live.length} ${wordsIn(live)}`] : [],
  };
}

const DIRECT_TYPES: Partial<Record<string, string>> = { Chain: 'sss', Rule: 'sssias', Passthrough: 'sas' };

function directCalls({ name, live }: Part): Calls {
  const counted = (field: BusValue): (string | number)[] =>
    typeof field === 'string' ? [field] : [field.length, ...wordsIn(field)];
  return {
    additions: live.map(
      (item) => sh`again direct ${`add${name}`} ${DIRECT_TYPES[name] ?? ''} ${listOf(item).flatMap(counted)}`,
    ),
  };
}

const CALLS: Partial<Record<string, (part: Part) => Calls>> = {
  zone: zoneCalls,
  'old-zone': (part) => zoneCalls({ ...part, live: withKeys(part.live), saved: withKeys(part.saved) }),
  policy: policyCalls,
  ipset: setCalls,
  direct: directCalls,
};

type Names = Partial<Record<string, readonly string[]>>;

/** A reload of firewalld 1.3 also flushes ufw's chains. ufw's policies stay, and would then drop every packet. */
const RESTARTS_UFW = sh`trap 'iptables --wait -S ufw-user-input >/dev/null 2>&1 || ufw reload' EXIT`;

/** Defines `put_back`, which restores the rules that run now and fails if it could not. `except` take what their files say. */
async function putBack(context: ApplyContext, except: Names): Promise<Script> {
  const [parts, ufw] = await Promise.all([context.read(runningRules), ufwOf(context)]);
  const calls = parts
    .filter(({ kind, name }) => !except[kind.replace('old-', '')]?.includes(name))
    .flatMap((part) => CALLS[part.kind]?.(part) ?? []);
  // Docker and NetworkManager put some of their own back at the same time.
  return sh`${FIREWALLD_CALLS}
    ${ufw?.isActive ? RESTARTS_UFW : []}
    again() {
      reply=$(busctl --auto-start=no call -- "$bus" "$root" "$bus.$1" "\${@:2}" 2>&1) ||
        [[ $reply =~ ALREADY|NOT_ENABLED|UNKNOWN_(SOURCE|INTERFACE) ]] || { echo "not put back: $* ($reply)"; lost=1; }
    }
    put_back() {
      lost=0
      ${lines([...calls.flatMap(({ removals = [] }) => removals), ...calls.flatMap(({ additions }) => additions)])}
      return $lost
    }`;
}

/** Reloads firewalld, and leaves its running rules as they were. The `rewritten` take what their files say. */
export async function reloadFirewalld(context: ApplyContext, rewritten: Names): Promise<void> {
  const script = sh`${await putBack(context, rewritten)}
    call "$root" "$bus" reload
    put_back`;
  // As a job, so that a dropped link cannot leave it between the reload and the rules.
  await context.job('firewalld-reload', script, { hint: 'Add any rule that is named above again, with firewall-cmd.' });
}

/** For the script of a job that starts Docker, which reloads firewalld when it has to add its zone or its policy. */
export async function keepingRunningRules(context: ApplyContext, script: Script): Promise<Script> {
  if (!(await context.read(unitState('firewalld.service'))).active) return script;
  return sh`${await putBack(context, { zone: ['docker'], policy: ['docker-forwarding'] })}
    known() { call "$root" "$bus".zone getZones; call "$root" "$bus".policy getPolicies 2>/dev/null || true; }
    before=$(known) code=0
    bash -euo pipefail -c ${script.source} || code=$?
    [ "$(known)" = "$before" ] || put_back
    exit $code`;
}
