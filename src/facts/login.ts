// The SSH connection that this run uses, which no change may cut off.
import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { wordsOf } from './text.js';

export interface OwnConnection {
  /** The addresses as the host sees them. */
  readonly client: string;
  readonly server: string;
  readonly port: number;
}

/** sudo drops SSH_CONNECTION, so it is taken from the nearest process above that has it. */
const FIND_CONNECTION = sh`
  pid=$$ connection=''
  while ((pid > 1)) && [ -z "$connection" ]; do
    while IFS= read -r -d '' setting; do
      [[ $setting != SSH_CONNECTION=* ]] || connection=\${setting#*=}
    done <"/proc/$pid/environ"
    status=$(<"/proc/$pid/stat") || exit
    read -r _ pid _ <<<"\${status##*) }"
  done`;

/** Undefined where the SSH server does not say. */
export const ownConnection: Fact<OwnConnection | undefined> = namedFact(
  'own SSH connection',
  sh`${FIND_CONNECTION}; echo "$connection"`,
  ({ stdout }) => {
    const [client = '', , server = '', port] = wordsOf(stdout);
    return port ? { client, server, port: Number(port) } : undefined;
  },
);

/** The SHA-256 fingerprints of the key, and its CA, that sshd accepted. None after a password. Undefined if its log does not say. */
export const ownLoginKeys: Fact<string[] | undefined> = namedFact(
  'key of this login',
  sh`${FIND_CONNECTION}
    read -r client port _ <<<"$connection"
    journalctl -q --no-pager -o cat -n 5000 _UID=0 SYSLOG_IDENTIFIER=sshd SYSLOG_IDENTIFIER=sshd-session |
      grep -E '^(Accepted|Partial) ' | grep -F " from $client port $port " || true`,
  ({ stdout }) => (stdout.includes('Accepted') ? [...stdout.matchAll(/SHA256:\S+/g)].map(([key]) => key) : undefined),
  { slow: true },
);
