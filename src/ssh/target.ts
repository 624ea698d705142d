import { existsSync } from 'node:fs';
import type { Host, SshSettings } from '../inventory/model.js';
import { HostOptions } from './config.js';
import { ConfigFiles, expandHome, parseDirectives, type Directive } from './config-files.js';

type HostKeyPolicy = NonNullable<SshSettings['hostKeys']>;

/** One machine to log in to, with the inventory and ssh_config merged. */
export interface Target {
  readonly settings: SshSettings;
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly isJump: boolean;
  /** The key files that were named. With none, the default ones are tried. */
  readonly keys: readonly string[];
  readonly identitiesOnly: boolean;
  readonly agent: string | undefined;
  readonly hostKeys: HostKeyPolicy;
  /** Nobody chose the policy, or they chose to be asked. */
  readonly usualPolicy: boolean;
  /** ssh_config gives it a source of keys, or of revoked ones, that only OpenSSH can read. */
  readonly hasOtherKeySources: boolean;
  /** The line of known_hosts whose certificate authority vouches for it, if no key of its own is on record. */
  readonly authority?: string;
  /** The name under which known_hosts lists it. */
  readonly knownAs: string;
  /** New host keys are recorded in the first of these files. */
  readonly userKnownHosts: readonly string[];
  readonly globalKnownHosts: readonly string[];
  readonly hashKnownHosts: boolean;
  readonly timeoutSeconds: number;
  readonly proxyCommand: string | undefined;
  /** The last jump host on the way. */
  readonly via: Target | undefined;
}

/** As the first of the known_hosts files, it takes the new keys, so that none is kept. */
export const NO_RECORD = '/dev/null';

const DEFAULT_TIMEOUT_SECONDS = 10;
const MOST_HOPS = 10;
const HOP = /^(?:ssh:\/\/)?(?:(?<user>.+)@)?(?:\[(?<bracketed>[^\]]+)\]|(?<plain>[^:]+|.*:.*:.*))(?::(?<port>\d+))?$/;

export function defaultKeyFiles(): string[] {
  return ['id_ed25519', 'id_ecdsa', 'id_rsa'].map((name) => expandHome(`~/.ssh/${name}`)).filter(existsSync);
}

function overrides(settings: SshSettings): Directive[] {
  const own = { user: settings.user, port: settings.port, proxyjump: settings.jump, connecttimeout: settings.timeout };
  return [
    ...Object.entries(own).flatMap(([keyword, value]) => (value ? [{ keyword, words: [String(value)] }] : [])),
    ...Object.entries(settings.options ?? {}).flatMap(([keyword, value]) => parseDirectives(`${keyword} ${value}`)),
  ];
}

function hostOptions(settings: SshSettings, files: ConfigFiles): HostOptions {
  // On this machine nobody logs in, so the user is the one who runs provision, whatever the settings say.
  if (settings.client === 'local') return new HostOptions('localhost', []);
  const alias = settings.host.replace(/^\[(.*)\]$/, '$1');
  return new HostOptions(alias, [overrides(settings), ...files.get(settings.config)]);
}

/** A jump host shares the inventory's key and host-key settings, but never its passwords. */
function hopSettings(of: SshSettings, hops: readonly string[]): SshSettings {
  const hop = hops.at(-1)?.trim() ?? '';
  const { user, bracketed, plain, port } = HOP.exec(hop)?.groups ?? {};
  const host = bracketed ?? plain;
  if (!host) throw new Error(`the jump host "${hop}" is not of the form [user@]host[:port]`);
  const { key, passphrase, knownHosts, hostKeys, config, timeout } = of;
  const jump = hops.slice(0, -1).join(',') || undefined;
  const shared = { key, passphrase, knownHosts, hostKeys, config, timeout };
  return { host, user, port: port ? Number(port) : undefined, jump, ...shared };
}

function policyOf(strictHostKeyChecking = ''): HostKeyPolicy {
  if (/^(yes|true)$/i.test(strictHostKeyChecking)) return 'strict';
  return /^(no|off|false)$/i.test(strictHostKeyChecking) ? 'off' : 'accept-new';
}

export function resolveTarget(settings: SshSettings, files: ConfigFiles, behind: readonly string[] = []): Target {
  if (behind.length > MOST_HOPS) throw new Error(`the jump hosts form a loop: ${[...new Set(behind)].join(', ')}`);
  const options = hostOptions(settings, files);
  const { hostName: host, port, user } = options;
  if (!Number.isInteger(port) || port < 1 || port > 65_535) throw new Error(`${settings.host} has a bad SSH port`);
  const unlessNone = (value: string | undefined): string | undefined =>
    /^none$/i.test(value ?? '') ? undefined : value;
  const path = (text: string): string =>
    expandHome(options.expand(text)).replace(/\$\{(\w+)\}/g, (_, name: string) => process.env[name] ?? '');
  const paths = (keyword: string, fallback: string[]): string[] =>
    (options.words(keyword) ?? fallback).filter(unlessNone).map(path);
  const agent = unlessNone(options.get('identityagent') ?? 'SSH_AUTH_SOCK');
  const agentVariable = /^(?:\$(\w+)|(SSH_AUTH_SOCK))$/.exec(agent ?? '');
  const jump = unlessNone(options.words('proxyjump')?.join(''));
  const proxyCommand = unlessNone(options.get('proxycommand'));
  const isJump = behind.length > 0;
  const named = paths('identityfile', []);
  const given = settings.key ? [settings.key] : [];
  // A jump host may need a default key, so the default keys are still tried after the inventory's.
  const fallback = given.length > 0 && named.length === 0 ? defaultKeyFiles() : [];
  const strictness = options.get('stricthostkeychecking');
  const knownHosts = settings.knownHosts
    ? [settings.knownHosts]
    : paths('userknownhostsfile', ['~/.ssh/known_hosts', '~/.ssh/known_hosts2']);
  // OpenSSH's `no` records new keys, and our `off` alone does not.
  const recordsNothing = settings.hostKeys === 'off' && policyOf(strictness) !== 'off';
  return {
    settings,
    host,
    port,
    user,
    isJump,
    keys: [...new Set(isJump ? [...named, ...given, ...fallback] : [...given, ...named])],
    identitiesOnly: options.flag('identitiesonly') ?? false,
    agent: agentVariable ? process.env[agentVariable[1] ?? 'SSH_AUTH_SOCK'] : agent && path(agent),
    hostKeys: settings.hostKeys ?? policyOf(strictness),
    usualPolicy: !settings.hostKeys && /^ask$/i.test(strictness ?? 'ask'),
    hasOtherKeySources: ['knownhostscommand', 'revokedhostkeys'].some((keyword) => unlessNone(options.get(keyword))),
    knownAs: (options.get('hostkeyalias') ?? (port === 22 ? host : `[${host}]:${port}`)).toLowerCase(),
    userKnownHosts: recordsNothing ? [NO_RECORD, ...knownHosts] : knownHosts,
    globalKnownHosts: paths('globalknownhostsfile', ['/etc/ssh/ssh_known_hosts', '/etc/ssh/ssh_known_hosts2']),
    hashKnownHosts: options.flag('hashknownhosts') ?? false,
    timeoutSeconds: Number(options.get('connecttimeout')) || DEFAULT_TIMEOUT_SECONDS,
    proxyCommand: proxyCommand && options.expandCommand(proxyCommand),
    via: jump ? resolveTarget(hopSettings(settings, jump.split(',')), files, [...behind, settings.host]) : undefined,
  };
}

/** Where a host's SSH connection goes. Pass one `files` for many hosts, to read ssh_config once. */
export function describeTarget(host: Host, files = new ConfigFiles()): { host: string; port: number; user: string } {
  const { hostName, port, user } = hostOptions(host.ssh, files);
  return { host: hostName, port, user };
}
