import { endpoint, KEEPALIVE } from '../connection.js';
import { goesOnWithWrongKey } from '../host-keys.js';
import { sh } from '../script.js';
import { NO_RECORD, type Target } from '../target.js';

function strictness(target: Target): string {
  if (target.hostKeys === 'strict') return 'yes';
  return goesOnWithWrongKey(target) ? 'no' : 'accept-new';
}

const literal = (text: string): string => text.replaceAll('%', '%%');
const pathOption = (path: string): string => JSON.stringify(literal(path));

/** ProxyJump would not pass our key and host-key settings on to the jump host, so the hop is spelled out. */
function proxyCommand(target: Target, via: Target, canAsk: boolean): string {
  const hop = ['-W', endpoint(target), ...sshArguments(via, canAsk)];
  return literal(sh`env PROVISION_ASKPASS_JUMP=1 ssh ${hop}`.source);
}

/** ssh's arguments, up to the host's name. The first value of an option wins, so ours come before `ssh.options`. */
export function sshArguments(target: Target, canAsk: boolean): string[] {
  const { host, user, port, key, config, knownHosts, password, jump, options = {} } = target.settings;
  const choosesFiles = knownHosts !== undefined || target.userKnownHosts[0] === NO_RECORD;
  const ours = {
    BatchMode: canAsk ? 'no' : 'yes',
    ClearAllForwardings: 'yes',
    ConnectTimeout: Math.ceil(target.timeoutSeconds),
    ControlMaster: 'no',
    EscapeChar: 'none',
    ForwardX11: 'no',
    LogLevel: 'INFO',
    NumberOfPasswordPrompts: 1,
    PasswordAuthentication: password || target.isJump ? undefined : 'no',
    Port: port,
    // The password goes first, as an agent full of keys would use up sshd's six tries.
    PreferredAuthentications:
      password && target.keys.length === 0 ? 'password,keyboard-interactive,publickey' : undefined,
    ProxyCommand: target.via ? proxyCommand(target, target.via, canAsk) : jump && 'none',
    RemoteCommand: 'none',
    ServerAliveCountMax: KEEPALIVE.count - 1,
    ServerAliveInterval: KEEPALIVE.intervalSeconds,
    StrictHostKeyChecking: strictness(target),
    UserKnownHostsFile: choosesFiles ? target.userKnownHosts.map(pathOption).join(' ') : undefined,
  };
  const allOptions = [...Object.entries(ours), ...Object.entries(options)];
  return [
    ...(config ? ['-F', config] : []),
    ...(key ? target.keys.map((file) => `-oIdentityFile=${pathOption(file)}`) : []),
    ...(user ? ['-l', user] : []),
    ...allOptions.flatMap(([name, value]) => (value ? `-o${name}=${value}` : [])),
    '--',
    host.replace(/^\[(.*)\]$/, '$1'),
  ];
}
