// The ports and services that a playbook opens or closes in ufw. They are ordinary rules, made by the `ufw` command.
import type { CheckContext } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import type { Change } from '../../engine/task.js';
import { ownConnection } from '../../facts/login.js';
import { listeners } from '../../facts/network.js';
import { incomingRules, ufwServices, type IncomingRule, type Service } from '../../facts/ufw-user.js';
import type { Ufw } from '../../facts/ufw.js';
import { lines, sh } from '../../ssh/script.js';
import { followsAWrite } from '../compose.js';
import type { OpeningsEdit, OpeningsSpec } from '../firewall-openings.js';
import { placeOf } from './cluster-rules.js';
import {
  admits,
  ANYWHERE,
  covers,
  decidingRule,
  holds,
  isAlike,
  isAnywhere,
  isSame,
  type Traffic,
} from './matching.js';

interface Opening extends Traffic {
  /** The port or the service, as the playbook has it. */
  readonly what: string;
}

const nameOf = ({ what, source }: Opening): string => `${what} from ${isAnywhere(source) ? 'anywhere' : source}`;
const distinct = (texts: readonly string[]): string[] => [...new Set(texts)];

/** Each rule names its address family, as ufw would otherwise overwrite the owner's rule for the other one. */
function argumentsFor({
  protocol,
  ports,
  app,
  source,
  action = 'allow',
  log,
}: Traffic & Partial<IncomingRule>): string[] {
  const target = app ? ['app', app] : ports === 'any' ? [] : ['port', ports];
  const proto = app || protocol === 'any' ? [] : ['proto', protocol];
  return [action, ...(log ? [log] : []), ...proto, 'from', source, 'to', 'any', ...target];
}

const textOf = (rule: Traffic): string => sh`${argumentsFor(rule)}`.source;

async function openingsOf({ read }: CheckContext, ufw: Ufw, spec: OpeningsSpec): Promise<Opening[]> {
  const { port = [], service = [], from, state } = spec;
  const names = service.length > 0 ? await read(ufwServices) : undefined;
  const ofPort = (what: string): Service[] => {
    const [range = '', protocol = ''] = what.split('/');
    return [{ protocol, ports: range.replace('-', ':') }];
  };
  const ofService = (what: string): readonly Service[] => {
    const standard = names?.standard.get(what);
    const found = standard ? [standard] : names?.profiles.get(what.toLowerCase());
    if (found) return found;
    // The rules of a profile outlast its package.
    if (state === 'absent') return incomingRules([...ufw.user, ...ufw.user6]).filter(({ app }) => app === what);
    throw new StepError(`ufw has no service ${what}`, { hint: '/etc/services and `ufw app list` have its names.' });
  };
  const sources = from ?? (ufw.hasIpv6 ? Object.values(ANYWHERE) : [ANYWHERE.ipv4]);
  const open = (what: string, services: readonly Service[]): Opening[] =>
    sources.flatMap((source) => services.map(({ protocol, ports, app }) => ({ what, protocol, ports, app, source })));
  return [...port.flatMap((one) => open(one, ofPort(one))), ...service.flatMap((one) => open(one, ofService(one)))];
}

/** As a job, as ufw saves a rule and loads it in two steps, and a dropped link must not part them. */
function running(ufw: Ufw, commands: readonly (readonly string[])[]): Change['apply'] {
  // While its service is stopped, ufw saves the rule and then fails to load it. The read-back tells if it has.
  const isStopped = ufw.isEnabled && !ufw.isActive;
  // A profile with several ports takes one command.
  const once = new Map(commands.map((words) => [words.join(' '), words]));
  if (isStopped && commands.some((words) => words.includes('app')) && once.size < commands.length) {
    throw new StepError('ufw cannot change a profile with several ports while it is enabled but stopped', {
      hint: 'Run `systemctl start ufw` there, or name the ports.',
    });
  }
  const calls = [...once.values()].map((words) => (isStopped ? sh`ufw ${words} || true` : sh`ufw ${words}`));
  return ({ job }) => job('ufw', lines(calls));
}

function opened(
  { host }: CheckContext,
  ufw: Ufw,
  rules: readonly IncomingRule[],
  wanted: readonly Opening[],
): OpeningsEdit {
  const due = wanted.filter((one) => {
    if (!ufw.hasIpv6 && one.source.includes(':'))
      throw new StepError(`ufw cannot allow ${nameOf(one)}, as its IPv6 is off`);
    const isThere = rules.some((rule) => admits(rule) && isAlike(rule, one) && covers(rule, one));
    const inTheWay = [decidingRule(rules, one), isThere ? undefined : rules.find((rule) => isSame(rule, one))];
    const denial = inTheWay.find((rule) => rule && !admits(rule));
    if (!denial) return !isThere;
    throw new Refusal(`ufw's rule \`${textOf(denial)}\` keeps ${nameOf(one)} closed`, {
      hint: 'provision never changes or overrides a rule that denies. `ufw status numbered` shows it.',
    });
  });
  const isExposed = ({ source }: Opening): boolean => ufw.isOn && isAnywhere(source);
  return {
    names: distinct(due.map(nameOf)),
    place: placeOf(ufw),
    diff: distinct(due.map((one) => `+${textOf(one)}\n`)).join(''),
    exposes: distinct(due.filter(isExposed).map(({ what }) => `${host.address}:${what}`)),
    apply: running(
      ufw,
      due.map((one) => [...argumentsFor(one), 'comment', 'provision']),
    ),
  };
}

/** Says which of the closing rules provision's own SSH connection needs. */
async function neededForSsh(
  { read }: CheckContext,
  ufw: Ufw,
  closing: readonly IncomingRule[],
  left: readonly IncomingRule[],
): Promise<IncomingRule | undefined> {
  const toPort = (port: number, source: string): Traffic => ({ protocol: 'tcp', ports: String(port), source });
  const connection = await read(ownConnection);
  if (!connection) {
    const ports = [22, ...(await read(listeners)).flatMap(({ program, port }) => (program === 'sshd' ? port : []))];
    return closing.find((rule) => ports.some((port) => covers(rule, toPort(port, rule.source))));
  }
  const own = toPort(connection.port, connection.client);
  // A rule with a further condition may deny, but is not relied on to admit.
  const next = left.find(
    (rule) => covers(rule, own) && holds(rule.destination, connection.server) && !(rule.conditional && admits(rule)),
  );
  const staysOpen = next ? admits(next) : !ufw.deniesByDefault.input;
  return staysOpen ? undefined : closing.find((rule) => covers(rule, own));
}

async function closed(
  context: CheckContext,
  ufw: Ufw,
  rules: readonly IncomingRule[],
  unwanted: readonly Opening[],
): Promise<OpeningsEdit> {
  // A profile's ports may have changed since its rules were made.
  const removes = (one: Opening, rule: IncomingRule): boolean =>
    rule.action === 'allow' && (one.app ? isAlike(rule, one) : isSame(rule, one));
  const closing = rules.filter((rule) => unwanted.some((one) => removes(one, rule)));
  const left = rules.filter((rule) => !closing.includes(rule));
  const namesOf = (some: readonly IncomingRule[]): string[] =>
    distinct(unwanted.filter((one) => some.some((rule) => removes(one, rule))).map(nameOf));

  const needed = closing.length > 0 && (await neededForSsh(context, ufw, closing, left));
  if (needed) {
    throw new Refusal(`closing ${namesOf([needed]).join(', ')} would lock provision's own SSH connection out`, {
      hint: 'Allow SSH from this machine in an earlier task, with `from`.',
    });
  }
  for (const one of ufw.isOn ? unwanted : []) {
    const protocols = one.protocol === 'any' ? ['tcp', 'udp'] : [one.protocol];
    for (const rule of protocols.map((protocol) => decidingRule(left, { ...one, protocol }))) {
      if (rule ? !admits(rule) : ufw.deniesByDefault.input) continue;
      const cause = rule ? `has the rule \`${textOf(rule)}\`` : 'allows incoming traffic by default';
      context.warn(`${nameOf(one)} stays open, as ufw ${cause}`);
    }
  }
  return {
    names: namesOf(closing),
    place: placeOf(ufw),
    diff: distinct(closing.map((rule) => `-${textOf(rule)}\n`)).join(''),
    apply: running(
      ufw,
      closing.map((rule) => ['delete', ...argumentsFor(rule)]),
    ),
  };
}

/** `later`: it cannot be done now, but an earlier step may bring the profile, or another way in for SSH. */
export async function ufwOpenings(
  context: CheckContext,
  ufw: Ufw,
  spec: OpeningsSpec,
): Promise<OpeningsEdit | 'later'> {
  if (spec.zone) {
    throw new StepError(`ufw has no zones, so it cannot keep a rule to ${spec.zone}`, {
      hint: 'Name the sources with `from`, or keep the task to the hosts with firewalld.',
    });
  }
  const rules = incomingRules([...ufw.user, ...(ufw.hasIpv6 ? ufw.user6 : [])]);
  try {
    const openings = await openingsOf(context, ufw, spec);
    return await (spec.state === 'absent' ? closed : opened)(context, ufw, rules, openings);
  } catch (error) {
    if (error instanceof StepError && (await followsAWrite(context))) return 'later';
    throw error;
  }
}
