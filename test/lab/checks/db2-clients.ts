import { expect } from 'vitest';
import { eventually, provision, run, succeeds, type LabHost } from '../support/index.js';

const OUTSIDER = '198.51.100.2';

/** A network namespace on the host stands in for a client on another subnet. It does not outlast a reboot. */
async function outsiderConnects(host: LabHost, address = host.address) {
  await host.sh(`[ -e /run/netns/outsider ] || {
    ip netns add outsider
    ip link add outside type veth peer name eth0 netns outsider
    ip address add 198.51.100.1/24 dev outside; ip link set outside up
    ip -n outsider address add ${OUTSIDER}/24 dev eth0; ip -n outsider link set eth0 up
    ip -n outsider route add default via 198.51.100.1
  }`);
  return (
    (await host.run(`nsenter --net=/run/netns/outsider timeout 2 bash -c ': </dev/tcp/${address}/50000'`)).code === 0
  );
}

/** Db2 runs on `host` without `allowFrom`, and is left so. `configure` rewrites the inventory's `db2`. */
export async function db2AdmitsOnlyItsClients(
  host: LabHost,
  inventory: string,
  configure: (db2: { allowFrom: string[] | undefined }) => Promise<unknown>,
) {
  const up = ['up', inventory, '--tags', 'db2'];
  const neighbourConnects = async () =>
    (await run(['timeout', '2', 'bash', '-c', `: </dev/tcp/${host.address}/50000`])).code === 0;
  const container = () =>
    host.sh(`docker inspect --format '{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}' db2`);

  // Without the filter, the host is as the first release left it.
  await configure({ allowFrom: ['0.0.0.0/0'] });
  expect((await succeeds(...up)).stdout).toMatch(/Who can connect\n.*: anyone/);
  expect(await host.sh('nft list tables; ls /etc/systemd/system/docker.service.d')).not.toMatch(
    /table ip provision-db2|clients/,
  );
  expect(await outsiderConnects(host)).toBe(true);

  await configure({ allowFrom: undefined });
  const refused = await provision([...up, '--yes']);
  expect(refused.code, refused.output).toBe(2);
  expect(refused.output).toMatch(/db2.allowFrom: \[0.0.0.0\/0\].*--allow restrict/s);
  expect(await outsiderConnects(host)).toBe(true);
  expect((await succeeds(...up, '--allow', 'restrict')).stdout).toContain('198.18.0.0/16 (subnet)');
  expect(await Promise.all([outsiderConnects(host), neighbourConnects()])).toEqual([false, true]);
  expect(await outsiderConnects(host, await container())).toBe(false);

  await host.sh('firewall-cmd -q --reload; systemctl restart docker');
  await eventually(neighbourConnects);
  expect(await outsiderConnects(host)).toBe(false);
  await host.restart();
  await eventually(neighbourConnects, { timeoutMs: 180_000 });
  expect(await outsiderConnects(host)).toBe(false);

  await host.sh('nft insert rule ip provision-db2 clients accept');
  expect((await provision(['verify', inventory, '--tags', 'db2'])).output).toContain('not as db2.allowFrom says');
  await configure({ allowFrom: [OUTSIDER] });
  await succeeds(...up, '--allow', 'restrict');
  expect(await Promise.all([outsiderConnects(host), neighbourConnects()])).toEqual([true, false]);

  await configure({ allowFrom: undefined });
  await succeeds(...up, '--allow', 'restrict');
  await host.sh('ip netns delete outsider');
  expect((await succeeds('plan', inventory, '--tags', 'db2', '--exit-code')).stdout).toContain('Who can connect');
}

/** For a cluster with Db2 that the released version built. */
export async function releasedDb2ClosesWithConsent(host: LabHost, inventory: string) {
  const up = ['up', inventory, '--tags', 'db2,network-policy', '--yes'];
  expect((await provision(up)).code).toBe(2);
  expect(await outsiderConnects(host)).toBe(true);
  await succeeds(...up, '--allow', 'restrict');
  expect(await outsiderConnects(host)).toBe(false);
  await host.sh('ip netns delete outsider');
}
