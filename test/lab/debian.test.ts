// One cluster of Debian hosts, from a killed install to its reset. Each test goes on from where the one before it ended.
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { openArchive } from '../../src/tasks/backup/archive.js';
import { expectEncrypted, expectPrivateFiles } from './checks/encryption.js';
import { bootIds, expectWorkerDrained } from './checks/maintenance.js';
import { expectRenewalByTimer } from './checks/renewal.js';
import { expectDailySnapshots, expectSnapshotFromReset } from './checks/snapshots.js';
import {
  eventually,
  GATEWAY,
  inventoryFor,
  type LabHost,
  scratchFolder,
  startProvision,
  succeeds,
  useHosts,
} from './support/index.js';
import { answersOn, readyNodes } from './support/looks.js';

const LONG = { skip: !process.env.PROVISION_LONG, timeout: 1_800_000 };

describe('a cluster of Debian 12, Debian 13 and the stand-in for Ubuntu', LONG, () => {
  // The first control plane has sudo-rs, uutils and systemd-resolved, which the others lack.
  const hosts = useHosts('debian', 3, { os: ['ubuntu:26.04', 'debian:13', 'debian:12'] });
  const file = join(scratchFolder(), 'inventory.yml');
  let ubuntu: LabHost, trixie: LabHost, bookworm: LabHost;
  let ownRules: string[];

  const onEach = (script: string) => Promise.all(hosts.map((host) => host.sh(script)));
  const describeCluster = (kubernetes: object, more = {}) =>
    inventoryFor(hosts, { kubernetes, addons: { dashboard: false }, ...more }, file);
  const db2Connects = () => bookworm.sh(`docker exec db2 su - db2inst1 -c 'db2 connect to sample'`);
  const ufwFiles = () => onEach('cd /etc/ufw; sha256sum *.rules ufw.conf /etc/default/ufw');

  async function expectSettled() {
    await eventually(async () => expect(await readyNodes(ubuntu)).toEqual(hosts.map(({ name }) => name)));
    await succeeds('verify', file);
    await succeeds('plan', file, '--exit-code');
    await db2Connects();
    expect(await onEach('ufw status | head -n 1; dpkg --audit')).toEqual(hosts.map(() => 'Status: active'));
    expect(await answersOn(ubuntu.address, 6443)).toBe(true);
    expect(await answersOn(bookworm.address, 50000)).toBe(true);
    expect(await Promise.all(hosts.map(({ address }) => answersOn(address, 10250)))).toEqual([false, false, false]);
    expect(await answersOn(ubuntu.address, 2379)).toBe(false);

    // Each kubelet gives pods the real name server, and neither resolved's stub nor a file that its host lacks.
    for (const host of hosts) {
      const { kubeletconfig } = JSON.parse(await ubuntu.kubectl(`get --raw /api/v1/nodes/${host.name}/proxy/configz`));
      expect(await host.sh(`grep ^nameserver ${kubeletconfig.resolvConf}`), host.name).toBe(`nameserver ${GATEWAY}`);
    }
  }

  beforeAll(async () => {
    [ubuntu, trixie, bookworm] = hosts as [LabHost, LabHost, LabHost];
    await onEach('ufw allow 8080/tcp');
    ownRules = await ufwFiles();
    await describeCluster({ version: '1.33' });
  });

  test('is built by a second run, after the first was killed and a host lost power under dpkg', async () => {
    // dpkg is held in the middle of its work, so that the faults cannot come too late.
    const hook = '/etc/dpkg/dpkg.cfg.d/hold';
    await bookworm.write(hook, 'post-invoke=if [ -e /usr/bin/kubelet ]; then touch /run/held; sleep 600; fi\n');
    const killed = startProvision(['up', file]);
    const ended = await Promise.race([bookworm.once('[ -e /run/held ]', `rm ${hook}`), killed.done]);
    expect(ended?.output).toBeUndefined();
    killed.kill('SIGKILL');
    await killed.done;
    await bookworm.kill();
    await bookworm.start();
    expect((await bookworm.run('dpkg --audit')).stdout).toContain('kubelet');

    await succeeds('up', file);
    await expectSettled();
  });

  test('has each host prepared', async () => {
    for (const host of hosts) {
      expect(await host.sh(`awk '!/^#/ && $3 == "swap"' /etc/fstab`)).toBe('');
      expect(await host.sh('apt-mark showhold')).toMatch(/kubeadm\nkubectl\nkubelet/);
      const address = await ubuntu.kubectl(`get node ${host.name} -o jsonpath={.status.addresses[0].address}`);
      expect(address).toBe(host.address);
    }
    await expectEncrypted([ubuntu]);
    await expectPrivateFiles(hosts);
  });

  test('is called well by status and doctor', async () => {
    await succeeds('status', file);
    expect(JSON.parse((await succeeds('doctor', file, '--json')).stdout)).toMatchObject({
      findings: [],
      notChecked: [],
    });
  });

  test('is backed up by hand and by the timer', async () => {
    const archive = join(scratchFolder(), 'backup.tar.gz');
    await succeeds('backup', file, '--output', archive);
    expect(await openArchive(archive)).toMatchObject({ isOurs: true });
    await expectDailySnapshots(ubuntu, file);
  });

  test('is patched, and keeps its version of Kubernetes', async () => {
    await succeeds('patch', file, '--yes');
    expect(await onEach('lab-outdated; kubelet --version')).toEqual(hosts.map(() => '1.1-1\nKubernetes v1.33.4'));
  });

  test('comes back from a reboot', async () => {
    const before = await bootIds(hosts);
    await succeeds('reboot', file, '--yes');
    expect((await bootIds(hosts)).filter((id) => before.includes(id))).toEqual([]);
    await expectSettled();
  });

  test('is upgraded by one minor', async () => {
    await describeCluster({ version: '1.34' });
    await succeeds('up', file, '--allow', 'upgrade');
    const versions = await ubuntu.kubectl(`get nodes -o jsonpath='{..kubeletVersion}'`);
    expect(versions).toBe('v1.34.3 v1.34.3 v1.34.3');
    const packages = `dpkg-query -W -f '\${db:Status-Want} \${Version}\\n' kubeadm kubelet kubectl | sort -u`;
    expect(await onEach(packages)).toEqual(hosts.map(() => 'hold 1.34.3-1.1'));
    await expectSettled();
  });

  test('has its certificates renewed by the timer', () => expectRenewalByTimer([ubuntu]));

  test('keeps a drained host out of service', () => expectWorkerDrained(ubuntu, bookworm, file));

  test('loses a worker, which comes back as a control plane behind a virtual IP', async () => {
    await succeeds('remove-node', file, trixie.name, '--yes');
    expect(await readyNodes(ubuntu)).toEqual([ubuntu.name, bookworm.name]);

    const virtualIp = ubuntu.spareAddress;
    await describeCluster({ version: '1.34', virtualIp }, { hosts: { [trixie.name]: { roles: ['control-plane'] } } });
    await succeeds('up', file, '--yes');
    await expectSettled();
    await expectEncrypted([ubuntu, trixie]);
    // Both would hold it if ufw dropped VRRP.
    await eventually(async () =>
      expect((await onEach(`ip -o address show to ${virtualIp}`)).filter(Boolean)).toHaveLength(1),
    );
  });

  test("is reset, which leaves ufw on and with the owner's rules alone", async () => {
    const { output } = await succeeds('reset', file, '--yes');
    await expectSnapshotFromReset(ubuntu, output);
    const left = await onEach(`
      find /etc/kubernetes /var/lib/etcd /var/lib/kubelet /etc/cni/net.d -type f ! -name '.*-keep' 2>/dev/null || true
      ctr -n k8s.io tasks list -q
      { ip -o link; iptables-save; } | grep -E 'cni0|flannel|KUBE-|FLANNEL-|provision-' || true`);
    expect(left).toEqual(['', '', '']);
    expect(await ufwFiles()).toEqual(ownRules);
    for (const status of await onEach('ufw status')) expect(status).toMatch(/^Status: active[^]*8080\/tcp +ALLOW/);
  });
});
