// A host with no way out but a proxy and a private mirror. It presents as EL10, so its cluster runs on containerd 2.
import { createReadStream, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { installPrograms } from '../../lab/machine.js';
import { statePath } from '../../lab/paths.js';
import { answerRegistry } from '../../lab/server/registry.js';
import {
  eventually,
  GATEWAY,
  inventoryFor,
  type LabHost,
  provision,
  run,
  type Running,
  scratchFolder,
  start,
  useHosts,
} from './support/index.js';
import { answersOn, expectOk, readyNodes } from './support/looks.js';
import { serveFolder } from './support/mirror.js';

const PROXY_PORT = 18888;
const PROXY_PASSWORD = 'proxy-secret-1';
const MIRROR_PASSWORD = `mirror's "secret" $2`;

const hosts = useHosts('closed', 1, { os: { id: 'rocky', version: '10.0' } });
const mirrored: string[] = [];
let host: LabHost, proxy: Running, mirror: Server, settings, inventory: string;

/** tinyproxy, a real one, with a login. */
async function startProxy(folder: string) {
  await installPrograms({ tinyproxy: 'tinyproxy-bin' });
  const config = join(folder, 'tinyproxy.conf');
  writeFileSync(
    config,
    `Listen ${GATEWAY}\nPort ${PROXY_PORT}\nBasicAuth provision ${PROXY_PASSWORD}\nLogLevel Connect\n`,
  );
  proxy = start(['stdbuf', '-oL', 'tinyproxy', '-d', '-c', config]);
  await eventually(() => answersOn(GATEWAY, PROXY_PORT));
}

/** RPMs under /rpm and images under /v2/REGISTRY, behind a login and a CA that the host does not know. */
async function startMirror(folder: string) {
  const [key, cert] = [join(folder, 'mirror.key'), join(folder, 'mirror.pem')];
  const subject = ['-subj', '/CN=mirror', '-addext', `subjectAltName=IP:${GATEWAY}`];
  expectOk(
    await run(['openssl', 'req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject]),
  );
  const rpms = serveFolder(statePath('www'));
  mirror = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (request, response) => {
    if (request.headers.authorization !== `Basic ${btoa(`reader:${MIRROR_PASSWORD}`)}`) {
      return void response.writeHead(401, { 'www-authenticate': 'Basic realm="mirror"' }).end();
    }
    const path = request.url!.split('?')[0]!;
    mirrored.push(path);
    if (!path.startsWith('/v2/')) return rpms(request, response);
    const { status, headers, file, body } = answerRegistry(statePath('images'), path);
    response.writeHead(status, { ...headers, ...(file && { 'content-length': statSync(file).size }) });
    if (file && request.method === 'GET') createReadStream(file).pipe(response);
    else response.end(body);
  });
  await new Promise<void>((resolve) => mirror.listen(0, GATEWAY, resolve));
  const url = `https://${GATEWAY}:${(mirror.address() as AddressInfo).port}`;
  const at = (path: string) => ({ url: `${url}/${path}`, username: 'reader', password: MIRROR_PASSWORD });
  return {
    ca: cert,
    rpm: { kubernetes: at('pkgs.k8s.io') },
    registries: { 'registry.k8s.io': at('registry.k8s.io'), 'icr.io': at('icr.io') },
  };
}

beforeAll(async () => {
  host = hosts[0]!;
  const folder = scratchFolder();
  await startProxy(folder);
  const plugins = {
    'io.containerd.grpc.v1.cri': undefined,
    'io.containerd.cri.v1.runtime': { restrict_oom_score_adj: true },
  };
  settings = {
    proxy: {
      url: `http://${GATEWAY}:${PROXY_PORT}`,
      username: 'provision',
      password: PROXY_PASSWORD,
      noProxy: ['.corp.test'],
    },
    mirrors: await startMirror(folder),
    runtime: { containerd: { plugins } },
  };
  inventory = await inventoryFor(hosts, settings);
  await host.sh(`nft 'add table ip closed; add chain ip closed out { type filter hook output priority 0; };
    add rule ip closed out ip daddr ${GATEWAY} tcp dport { 80, 443 } reject with tcp reset'`);
});

afterAll(() => {
  proxy?.kill();
  mirror?.close().closeAllConnections();
});

describe('behind a proxy and a mirror', () => {
  it('builds a schedulable one-node cluster and Db2, and shows no password', async () => {
    expect((await host.run('curl -sS https://download.docker.com/linux/centos/gpg')).code).toBe(7);
    const plan = await provision(['plan', inventory]);
    const up = await provision(['up', inventory, '-vvv', '--diff']);
    expectOk(up);
    for (const secret of [PROXY_PASSWORD, 'secret"', btoa(`reader:${MIRROR_PASSWORD}`)]) {
      expect(plan.output + up.output).not.toContain(secret);
    }
    expect(await readyNodes(host)).toEqual([host.name]);
    expectOk(await provision(['verify', inventory]));
    expectOk(await provision(['plan', inventory, '--exit-code']));
  });

  // https://github.com/containerd/containerd/issues/12636
  it('runs containerd 2 with a version 3 config, and pulls from the mirror', async () => {
    expect(await host.kubectl('get nodes -o wide')).toContain('containerd://2.');
    expect(await host.sh('grep ^version /etc/containerd/config.toml')).toBe('version = 3');
    for (const path of ['/v2/registry.k8s.io/kube-apiserver/', '/v2/icr.io/db2_community/db2/', '/pkgs.k8s.io/']) {
      expect(
        mirrored.some((request) => request.startsWith(path)),
        path,
      ).toBe(true);
    }
    for (const site of ['download.docker.com', 'ghcr.io', 'registry-1.docker.io'])
      expect(proxy.output()).toContain(`CONNECT ${site}:443`);
    expect(proxy.output()).not.toMatch(/registry\.k8s\.io|api\.lab\.internal/);
  });

  // https://github.com/k3s-io/k3s-ansible/issues/419
  it("installs the running kernel's extra modules", async () => {
    await host.sh('rpm -q --whatprovides kernel-modules-extra-$(uname -r)');
  });

  // https://github.com/kubernetes/kubeadm/issues/666
  it('keeps the proxy out of the pods, and the passwords from other users', async () => {
    expect(await host.kubectl('get pods -A -o yaml')).not.toMatch(/https?_proxy/i);
    const readable = await host.sh(
      `su lab -c 'grep -rlsF -e ${PROXY_PASSWORD} -e "mirror'"'"'s" /etc /run /var/log /var/lib/provision; systemctl show containerd docker'`,
    );
    expect(readable).not.toMatch(new RegExp(`^/|${PROXY_PASSWORD}`, 'm'));
  });

  it('restarts nothing for a new node, and the runtimes for a new proxy setting', async () => {
    const risks = async (overrides) => {
      const plan = await provision([
        'plan',
        await inventoryFor(hosts, { ...settings, ...overrides }),
        '--json',
        '--limit',
        host.name,
        '--skip-tags',
        'db2',
      ]);
      expectOk(plan);
      return plan.steps.filter((step) => step.changes?.some(({ risk }) => risk)).map(({ task }) => task);
    };
    expect(await risks({ hosts: { newcomer: { address: host.spareAddress, roles: ['worker'] } } })).toEqual([]);
    expect(await risks({ proxy: { ...settings.proxy, noProxy: ['.other.test'] } })).toEqual(['containerd', 'docker']);
  });

  it('lists as artifacts every image that the host pulled', async () => {
    const pinned = await inventoryFor(hosts, { ...settings, kubernetes: { version: '1.34.3' } });
    const listed = JSON.parse((await provision(['artifacts', pinned, '--json'])).stdout).artifacts.map(
      ({ name }) => name,
    );
    const pulled = (await host.sh('ctr -n k8s.io images ls -q'))
      .split('\n')
      .filter((name) => !name.includes('sha256:'));
    expect(pulled.length).toBeGreaterThan(10);
    expect(listed).toEqual(expect.arrayContaining(pulled));
  });
});
