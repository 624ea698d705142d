import { stringify } from 'smol-toml';
import { proxyDropIn, REGISTRY_HOSTS } from '../../cluster/closed-network.js';
import type { Feature } from '../../cluster/feature.js';
import { HOST_GUARDS } from '../../cluster/guards.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import {
  basicLogin,
  certificatesIn,
  isAuthority,
  mirrorSettings,
  proxySettings,
  type Proxy,
  type Server,
} from '../../cluster/settings/mirrors.js';
import { DOCKER_LOGINS, loginsIn } from '../../cluster/registry-logins.js';
import { registrySettings } from '../../cluster/settings/registries.js';
import { clusterSpec } from '../../cluster/spec.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { task, type Resource } from '../../engine/task.js';
import { NO_FILE } from '../../facts/files.js';
import { localAddresses } from '../../facts/network.js';
import { smallFact } from '../../facts/small.js';
import { linesOf } from '../../facts/text.js';
import { networkOf } from '../../inventory/addresses.js';
import { merge, type Mapping } from '../../inventory/data.js';
import { isNode } from '../../inventory/model.js';
import { hostPlatform, packages } from '../../platform/index.js';
import { PROXY_ENVIRONMENT } from '../../platform/platform.js';
import { thenRun } from '../../resources/compose.js';
import { file, MANAGED_NOTE } from '../../resources/file.js';
import { editJson } from '../../resources/shared-file.js';
import { sh } from '../../ssh/script.js';

/** One file that both bash and systemd read. It is root's alone, whereas any user can see a unit's `Environment=`. */
export function proxyEnvironment({ url, username, password, noProxy }: Proxy, direct: readonly string[]): string {
  const encode = (text: string): string => encodeURIComponent(text).replaceAll("'", '%27');
  const login = username && password ? `${encode(username)}:${encode(password.reveal())}@` : '';
  const address = url.replace('://', () => `://${login}`);
  const values = { http_proxy: address, https_proxy: address, no_proxy: [...new Set([...direct, ...noProxy])].join() };
  const lines = Object.entries(values).flatMap(([name, value]) => [
    `${name}='${value}'`,
    `${name.toUpperCase()}='${value}'`,
  ]);
  return [`# ${MANAGED_NOTE}`, ...lines, ''].join('\n');
}

/** Only the package manager and the runtimes get the proxy: kubeadm would copy it into static pods, to go stale. */
export const proxy = task('proxy', 'Send downloads through the proxy', async (context) => {
  const settings = context.inventory.get(proxySettings);
  const dropIn = settings ? `# ${MANAGED_NOTE}\n[Service]\nEnvironmentFile=-${PROXY_ENVIRONMENT}\n` : null;
  const dropIns = ['containerd', 'docker'].map((unit) => file({ path: proxyDropIn(unit), content: dropIn }));
  if (!settings) return [file({ path: PROXY_ENVIRONMENT, content: null, secret: true }), ...dropIns];

  // curl and package managers print this header when they are verbose.
  context.conceal(basicLogin(settings) ?? '');
  const [addresses, spec] = await Promise.all([
    context.read(localAddresses),
    hasCluster(context.inventory) ? clusterSpec(context) : undefined,
  ]);
  // no_proxy lists networks and suffixes instead of nodes, so that adding a node changes nothing on the others.
  const direct = [
    'localhost',
    '127.0.0.1',
    ...addresses.filter(({ address }) => address === context.host.address).map(({ cidr }) => networkOf(cidr)),
    ...(spec ? [spec.podCidr, spec.serviceCidr, '.svc', `.${spec.dnsDomain}`] : []),
  ];
  const content = proxyEnvironment(settings, direct);
  return [file({ path: PROXY_ENVIRONMENT, content, secret: true }), ...dropIns];
});

function isTrusted(certificate: string, bundles: readonly string[]): Fact<boolean> {
  // The last full line is a part of the signature, which no other certificate shares.
  const line = certificate.split('\n').findLast(({ length }) => length === 64) ?? '';
  const script = sh`
    for bundle in ${bundles}; do
      [ ! -e "$bundle" ] || grep -F -e ${line} "$bundle" || [ $? = 1 ] || exit 2
    done`;
  return namedFact('trust store', script, ({ stdout }) => stdout !== '');
}

export const trustedCa = task('trusted-ca', "Trust the mirrors' CA", async (context) => {
  const certificates = context.inventory.get(mirrorSettings).ca.flatMap(certificatesIn);
  const { caPackage, caFile, caBundles, rebuildCaBundles } = await hostPlatform(context);
  const anchor = file({ path: caFile, content: certificates.join('') || null });
  const authorities = certificates.filter(isAuthority);
  const summary = 'rebuild the trust store';
  const rebuild: Resource = async ({ read }) => {
    const trusted = await Promise.all(authorities.map((certificate) => read(isTrusted(certificate, caBundles))));
    return trusted.every(Boolean) ? [] : [{ summary, apply: ({ run }) => run(rebuildCaBundles) }];
  };
  const store = caPackage !== undefined && certificates.length > 0 && packages({ packages: [caPackage] });
  return authorities.length > 0 ? [store, anchor, rebuild] : [store, thenRun(anchor, summary, rebuildCaBundles)];
});

const ourHostFiles = smallFact(
  'registry mirror files',
  sh`grep -lF ${MANAGED_NOTE} ${REGISTRY_HOSTS}/*/hosts.toml`,
  ({ stdout }) => linesOf(stdout),
  { codes: [0, 1], absent: NO_FILE },
);

/** The mirror is the only server, as a fallback to the real one would only time out and hide the mirror's error. */
function hostsToml(mirror: Server): string {
  const { origin, pathname } = new URL(mirror.url);
  const login = basicLogin(mirror);
  const settings = {
    // A path is a project on the mirror, under which the images keep their own names.
    ...(pathname === '/' ? { server: origin } : { server: `${origin}/v2${pathname}`, override_path: true }),
    capabilities: ['pull', 'resolve'],
    ...(login && { header: { authorization: `Basic ${login}` } }),
  };
  return `# ${MANAGED_NOTE}\n${stringify(settings).trimEnd()}\n`;
}

const registryMirrors = task('registry-mirrors', 'Pull images from the mirrors', async (context) => {
  const mirrors = Object.entries(context.inventory.get(mirrorSettings).registries);
  const logins = mirrors.flatMap(([, mirror]): Mapping[] => {
    const auth = basicLogin(mirror);
    if (auth) context.conceal(auth);
    return auth ? [{ auths: { [new URL(mirror.url).host]: { auth } } }] : [];
  });
  const wanted = new Map(
    isNode(context.host) ? mirrors.map(([name, mirror]) => [`${REGISTRY_HOSTS}/${name}/hosts.toml`, mirror]) : [],
  );
  const stale = (await context.read(ourHostFiles)).filter((path) => !wanted.has(path));
  return [
    ...[...wanted].map(([path, mirror]) =>
      file({ path, content: hostsToml(mirror), secret: mirror.password !== undefined }),
    ),
    ...stale.map((path) => file({ path, content: null, secret: true })),
    logins.length > 0 &&
      context.host.roles.includes('db2') &&
      editJson({ path: DOCKER_LOGINS, secret: true }, (config) => logins.reduce(merge, config)),
  ];
});

/** Nodes get theirs with the kubelet. */
const registryLogins = task('registry-logins', "Log Docker in to the registry of Db2's image", () =>
  loginsIn(DOCKER_LOGINS),
);

export const closedNetwork: Feature = {
  sections: [proxySettings, mirrorSettings, registrySettings],
  guards: HOST_GUARDS,
  tasks: [proxy, trustedCa, registryMirrors, registryLogins],
};
