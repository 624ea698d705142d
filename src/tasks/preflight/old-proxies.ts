import { usesBundle } from '../../cluster/bundled/version.js';
import { proxyDropIn } from '../../cluster/closed-network.js';
import { apiEndpoint } from '../../cluster/endpoint.js';
import { problems } from '../../cluster/guards.js';
import { collect } from '../../cluster/live.js';
import { isOutOfReach } from '../../cluster/reachability.js';
import { proxySettings } from '../../cluster/settings/mirrors.js';
import type { CheckContext } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { NamedText } from '../../facts/files.js';
import { filesOfUnit, unitOverrides } from '../../facts/unit-files.js';
import { contains } from '../../inventory/addresses.js';
import { isNode } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';
import { kubeletFlagFiles } from './kubelet-flags.js';

/** What every unit inherits, kubeadm's too. Only the proxy's lines leave the host. */
const systemdProxy: Fact<NamedText> = namedFact(
  "systemd's proxy",
  sh`[ -d /run/systemd/system ] || exit 0; all=$(systemctl show-environment) || exit 2; grep -iE '^(https|no)_proxy=' <<<"$all"`,
  ({ stdout }) => ({ path: "systemd's DefaultEnvironment", text: stdout }),
  { codes: [0, 1] },
);

/** The value that these files leave a variable with, and the file that sets it. */
function variable(files: readonly NamedText[], name: string): NamedText | undefined {
  const assignment = new RegExp(`(?<!\\w)${name}=(?:\\$?["'](?=[^\\s"']))?([^\\s"']*)`, 'gi');
  const last = files
    .flatMap(({ path, text }) => [...text.matchAll(assignment)].map(([, value = '']) => ({ path, text: value })))
    .at(-1);
  return last?.text ? last : undefined;
}

/** The HTTPS proxy that the host's own settings give a runtime. */
export async function ownProxyOf({ read }: CheckContext, unit: string): Promise<NamedText | undefined> {
  const [inherited, overrides] = await Promise.all([read(systemdProxy), read(unitOverrides)]);
  const files = filesOfUnit(overrides, unit).filter(({ path }) => path !== proxyDropIn(unit));
  return variable([inherited, ...files], 'https_proxy');
}

/** Whether the inventory's proxy, or one that the runtime was once given, is gone, so that nothing could be downloaded. */
export async function deadProxyProblems(context: CheckContext): Promise<string[]> {
  if (usesBundle(context.inventory)) return [];
  const { url: ours } = context.inventory.get(proxySettings) ?? {};
  if (ours) {
    return problems(
      (await isOutOfReach(context, ours)) && `it cannot connect to the proxy ${ours}; mend that, or proxy.url`,
    );
  }
  const { roles } = context.host;
  const units = [...(isNode(context.host) ? ['containerd'] : []), ...(roles.includes('db2') ? ['docker'] : [])];
  return collect(units, async (unit) => {
    const proxy = await ownProxyOf(context, unit);
    const written = proxy?.text.includes('://') ? proxy.text : `http://${proxy?.text}`;
    if (!proxy || !URL.canParse(written)) return [];
    return problems(
      (await isOutOfReach(context, written)) &&
        `${proxy.path} gives ${unit} the proxy ${new URL(written).host}, which does not answer; take that out, or mend the proxy`,
    );
  });
}

/** Whether the kubelet and kubeadm would ask a proxy for the cluster's own API. */
export async function proxiedApiProblems(context: CheckContext): Promise<string[]> {
  const { read, host } = context;
  const [inherited, own, endpoint] = await Promise.all([
    read(systemdProxy),
    kubeletFlagFiles(context),
    apiEndpoint(context),
  ]);
  const proxy = variable([inherited, ...own], 'https_proxy');
  if (!proxy) return [];
  const exempt = (variable([inherited, ...own], 'no_proxy')?.text ?? '').split(',').filter(Boolean);
  const isExempt = (name: string): boolean =>
    exempt.some(
      (entry) => entry === '*' || contains(entry, name) || `.${name}`.endsWith(entry.replace(/^\*?\.?/, '.')),
    );
  const names = [endpoint.name, ...(host.roles.includes('control-plane') ? [host.address] : [])];
  const proxied = names.filter((name) => !isExempt(name));
  return problems(
    proxied.length > 0 &&
      `${proxy.path} has the kubelet ask a proxy for the API; add ${proxied.join(',')} to NO_PROXY there, or take the proxy out`,
  );
}
