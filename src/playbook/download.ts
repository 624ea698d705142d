import { bundleOf } from '../bundle/settings.js';
import { basicLogin, certificatesIn, mirrorSettings, proxySettings } from '../cluster/settings/mirrors.js';
import type { ApplyContext, FleetReader } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import type { Resource } from '../engine/task.js';
import { partialPath } from '../engine/transfer.js';
import { localAddresses } from '../facts/network.js';
import { networkOf } from '../inventory/addresses.js';
import { resolveSecrets } from '../inventory/secrets.js';
import { hostPlatform, packages } from '../platform/index.js';
import { expandNoProxy } from '../platform/proxy.js';
import { largeFile } from '../resources/large-file.js';
import { sha256 as digestOf, type Attributes } from '../resources/replace-file.js';
import { sh, trusted, type Script } from '../ssh/script.js';
import { proxyEnvironment } from '../tasks/closed-network/index.js';

export interface DownloadSpec extends Attributes {
  readonly path: string;
  /** An http or https URL, which the host itself asks. */
  readonly url: string;
  /** The file counts as there, and a download as good, only with this checksum. */
  readonly sha256: string;
  /** The URL may hold a secret, so only its server is shown. */
  readonly hideUrl?: boolean;
  readonly username?: string;
  readonly password?: string;
  readonly timeoutSeconds?: number;
}

/** A run without built-in tasks has not read the proxy's password yet. */
export async function readProxyLogin({ inventory, conceal }: FleetReader): Promise<void> {
  await resolveSecrets(inventory, ['proxy']);
  const proxy = inventory.get(proxySettings);
  if (!proxy?.password) return;
  for (const secret of [proxy.password.reveal(), basicLogin(proxy) ?? '']) conceal(secret);
}

/** The proxy comes from the inventory and not from its file on the host, which a bare host lacks. */
async function exportProxy(host: ApplyContext, url: string): Promise<Script> {
  const proxy = host.inventory.get(proxySettings);
  if (!proxy) return sh``;
  const [addresses] = await Promise.all([host.read(localAddresses), host.once(readProxyLogin)]);
  const own = addresses.filter(({ address }) => address === host.host.address).map(({ cidr }) => networkOf(cidr));
  return sh`set -a
    ${trusted(proxyEnvironment(proxy, ['localhost', '127.0.0.1', ...own]))}
    set +a
    ${expandNoProxy(sh`echo ${new URL(url).origin}`)}`;
}

/** Prints the host's CAs and those of `mirrors.ca`. Undefined if the host's own will do. */
async function printAuthorities(host: ApplyContext): Promise<Script | undefined> {
  const own = host.inventory.get(mirrorSettings).ca.flatMap(certificatesIn);
  if (own.length === 0) return undefined;
  const { caBundles } = await hostPlatform(host);
  return sh`for bundle in ${caBundles}; do [ ! -e "$bundle" ] || cat "$bundle"; done; printf %s ${own}`;
}

/** curl reads these from its stdin, as a URL or a login in its arguments would show in the process list. */
function curlSettings({ url, username, password }: DownloadSpec): string {
  const quoted = (text: string): string =>
    `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n').replaceAll('\r', '\\r')}"`;
  return `url = ${quoted(new URL(url).href)}\n${username === undefined ? '' : `user = ${quoted(`${username}:${password ?? ''}`)}\n`}`;
}

/** A file that the host downloads, unless a bundle has it. While it has its checksum, no server is asked. */
export function download(spec: DownloadSpec): Resource {
  const { path, url, timeoutSeconds, mode, owner, group } = spec;
  const sha256 = spec.sha256.toLowerCase();
  const { origin: server, pathname, search } = new URL(url);
  // A query may hold a token.
  const origin = spec.hideUrl ? server : `${server}${pathname}${search && '?...'}`;

  async function stage(host: ApplyContext, staged: string): Promise<void> {
    const bundle = await bundleOf(host);
    const bundled = bundle?.file({ sha256 });
    if (bundle && bundled) return host.upload(bundle.stream(bundled, path), staged, { secret: false });
    if ((await host.attempt(sh`type -P curl`)).code !== 0) await host.converge([packages({ packages: ['curl'] })]);
    const [proxy, authorities] = await Promise.all([exportProxy(host, url), printAuthorities(host)]);
    const [partial, trust] = [partialPath(staged), `${staged}.ca`];
    const script = sh`# download ${JSON.stringify(path)}
      umask 077
      [ ! -e ${staged} ] || [ "$(sha256sum <${staged})" != ${`${sha256}  -`} ] || exit 0
      trap ${sh`rm -f -- ${partial} ${trust}`.source} EXIT
      ${proxy}
      ${authorities ? sh`{ ${authorities}; } >${trust}` : []}
      printf %s ${curlSettings(spec)} | curl -q --config - --fail --silent --show-error --location --globoff \
        --proto =http,https --proto-redir =http,https --connect-timeout 20 --speed-limit 1 --speed-time 60 --retry 3 \
        ${authorities ? ['--cacert', trust] : []} --output ${partial}
      : >>${partial}
      found=$(sha256sum <${partial})
      [ "$found" = ${`${sha256}  -`} ] || { echo "its SHA-256 is \${found%% *}, not "${sha256} >&2; exit 1; }
      mv -fT -- ${partial} ${staged}`;
    try {
      await host.job(`download-${digestOf(path).slice(0, 12)}`, script, { timeoutSeconds });
    } catch (error) {
      if (!(error instanceof StepError)) throw error;
      const cause = error.output?.split('\n').at(-1) || error.message;
      throw new StepError(`cannot download ${origin}: ${cause}`, { hint: `${path} is left as it was.` });
    }
  }
  return largeFile({ path, sha256, origin, stage, mode, owner, group });
}
