import { keyTypeOf, publicHalf } from '../builtin/keys.js';
import {
  atJumpHost,
  ConnectionError,
  loginRefused,
  noCommonAlgorithm,
  TurnedAway,
  unreachable,
} from '../connection.js';
import { changedKey, knownKeys, revokedKey, unknownKey } from '../host-keys.js';
import { defaultKeyFiles, type Target } from '../target.js';

export function lastLine(said: string): string {
  const lines = said.trim().split(/[\r\n]+/);
  return lines.at(-1) ?? '';
}

export function hopsTo(target: Target): Target[] {
  return target.via ? [...hopsTo(target.via), target] : [target];
}

/** A changed or revoked key that ssh has warned of, and let pass. */
export function wrongKey(hop: Target, said: string): ConnectionError | undefined {
  if (!said.includes('man-in-the-middle')) return undefined;
  const known = knownKeys(hop);
  const revoked = known.find(({ marker }) => marker === '@revoked');
  if (revoked && said.includes(`host key for ${hop.knownAs} is marked as revoked`)) return revokedKey(hop, revoked);
  const old = known.find(({ file, line }) => said.includes(`key in ${file}:${line}\r`));
  return old && changedKey(hop, /SHA256:[\w+/]+/.exec(said)?.[0] ?? 'another key', old);
}

function faultOf(hop: Target, said: string): ConnectionError | undefined {
  const known = knownKeys(hop);
  const revoked = known.find(({ marker }) => marker === '@revoked');
  if (revoked && said.includes(`host key for ${hop.knownAs} is marked as revoked`)) return revokedKey(hop, revoked);
  if (said.includes(`Host key for ${hop.knownAs} has changed`)) {
    const old = known.find(({ file, line }) => said.includes(`key in ${file}:${line}\r`)) ?? known[0];
    if (old) return changedKey(hop, /SHA256:[\w+/]+/.exec(said)?.[0] ?? 'another key', old);
  }
  if (said.includes(`host key is known for ${hop.knownAs} `)) return unknownKey(hop);
  const after = (start: string): string | undefined => said.split(start)[1]?.split(/[\r\n]/)[0];
  const methods = after(`${hop.user}@${hop.host}: Permission denied (`);
  if (methods) {
    const withheld = wrongKey(hop, said);
    if (withheld) return withheld;
    const keyTypes = (hop.keys.length > 0 ? hop.keys : defaultKeyFiles()).map((file) => keyTypeOf(publicHalf(file)));
    const password = hop.settings.password !== undefined && /password|keyboard/.test(methods);
    return loginRefused(hop, `it takes ${methods.replace(/\)\.$/, '').replaceAll(',', ', ')}`, { password, keyTypes });
  }
  const cause = after(`connect to host ${hop.host} port ${hop.port}: `);
  if (cause) return unreachable(hop, cause);
  return said.includes(`Could not resolve hostname ${hop.host}:`) ? unreachable(hop, said) : undefined;
}

/** Turns what `ssh` said, when it could not log in, into the errors that the built-in client gives. */
export function diagnose(target: Target, said: string): ConnectionError {
  for (const hop of hopsTo(target)) {
    const fault = faultOf(hop, said);
    if (fault) return hop.isJump ? atJumpHost(fault) : fault;
  }
  const mismatch = /no matching .*/.exec(said)?.[0];
  const hint = 'Update OpenSSH here, or allow one of those in ssh.options.';
  if (mismatch) return noCommonAlgorithm(target, mismatch, hint);
  if (said.includes('Too many authentication failures')) return loginRefused(target, 'too many keys were tried');
  if (said.includes('Host key verification failed')) return new ConnectionError('host-key', said.trim());
  const forwarding = /open failed: (.*)/.exec(said)?.[1];
  if (forwarding) return unreachable(target, forwarding);
  if (said.includes('timed out')) return unreachable(target, `no answer within ${target.timeoutSeconds} s`);
  const complaint = said.split(/^\w+_exchange_identification/m)[0]?.trim();
  if (target.proxyCommand && complaint) return unreachable(target, `ProxyCommand ended: ${lastLine(complaint)}`);
  if (said.includes('exchange_identification')) return new TurnedAway(target);
  return unreachable(target, `ssh said: ${lastLine(said)}`);
}
