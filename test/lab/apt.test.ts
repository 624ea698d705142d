// Real apt, dpkg and needrestart, on hosts without a cluster. The packages from publishDebs are stand-ins.
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { installPrograms } from '../../lab/machine.js';
import { statePath } from '../../lab/paths.js';
import {
  caFile,
  eventually,
  GATEWAY,
  inventoryFor,
  type LabHost,
  longTest,
  offerDebs,
  provision,
  publishDebs,
  type Result,
  run,
  scratchFolder,
  start,
  startProvision,
  succeeds,
  useHosts,
} from './support/index.js';
import { answersOn, expectOk } from './support/looks.js';
import { serveFolder } from './support/mirror.js';
import { publishWithExpiredKey } from './support/signed-debs.js';

const TAGS = ['--tags', 'sources,os,runtime'];
const OURS = 'containerd.io cri-tools docker-ce docker-ce-cli kubeadm kubectl kubelet kubernetes-cni';
const APT = 'DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=300';

const asNode = (host: LabHost, more = {}) =>
  inventoryFor([host], { hosts: { [host.name]: { roles: ['control-plane'] } }, db2: undefined, ...more });
const asPlainHost = (host: LabHost, more = {}) =>
  inventoryFor([host], { hosts: { [host.name]: { roles: [] } }, db2: undefined, addons: undefined, ...more });

function playbookOf(inventory: string, tasks: object[]) {
  const path = join(dirname(inventory), 'site.yml');
  writeFileSync(path, JSON.stringify([{ hosts: 'all', tasks }]));
  return path;
}

async function play(host: LabHost, tasks: object[], ...flags: string[]) {
  const inventory = await asPlainHost(host);
  return provision(['run', playbookOf(inventory, tasks), '-i', inventory, ...flags]);
}

const holds = (host: LabHost) => host.sh('apt-mark showhold | xargs');
const status = (host: LabHost, name: string) => host.sh(`dpkg-query -W -f '\${Version} \${db:Status-Abbrev}' ${name}`);
const startOf = (host: LabHost, unit: string) => host.sh(`systemctl show -p InvocationID --value ${unit}`);
const expectNoDrift = async (...args: string[]) => expectOk(await provision(['plan', ...args, '--exit-code']));

function expectFailure({ code, output }: Result, words: string | RegExp) {
  expect(output).toMatch(words);
  expect(code).toBe(1);
}

/** Its postinst does not end while /run/stall is there. */
const stalling = (name: string, version = '1.0-1') => ({
  name,
  version,
  scripts: {
    postinst: 'touch /run/stalled; n=0; while [ -e /run/stall ] && [ $((n += 1)) -lt 9000 ]; do sleep 0.1; done',
  },
});

function withRealApt(prefix: string, os: string, it: typeof longTest) {
  const hosts = useHosts(prefix, 1, { os });
  const [id] = os.split(':');

  it("sets a node up past the owner's sources and containerd, and waits for the owner's apt", async () => {
    const [host] = hosts;
    await offerDebs(hosts, 'apt-past', [
      { name: 'containerd', version: '1.6.20-1' },
      { name: 'uses-containerd', version: '1.0-1', fields: { Depends: 'containerd' } },
      stalling('slow'),
    ]);
    await host.sh(`${APT} update; ${APT} install containerd uses-containerd needrestart
      . /etc/os-release; cd /etc/apt/sources.list.d; cp /usr/share/keyrings/${id}-archive-keyring.gpg /etc/apt/theirs.gpg
      echo "deb [signed-by=/etc/apt/theirs.gpg] https://download.docker.com/linux/${id} $VERSION_CODENAME stable" >docker.list
      echo 'deb https://apt.kubernetes.io/ kubernetes-xenial main' >kubernetes.list
      touch /run/stall; systemd-run -q --unit owner sh -c '${APT} install slow'`);
    await host.once('[ -e /run/stalled ]', 'true');
    const inventory = await asNode(host);

    const running = startProvision(['up', inventory, ...TAGS, '--allow', 'remove']);
    await host.once(`grep -qs 'Waiting for the lock' /var/log/provision/apt.log`, 'rm /run/stall');
    const result = await running.done;
    expectOk(result);
    expect(result.output).toContain('remove containerd, and with that uses-containerd');
    expect(await holds(host)).toBe(OURS);
    expect(await status(host, 'slow')).toBe('1.0-1 ii');
    // The package did not start it, so it never ran without its settings.
    expect(result.output).toMatch(/~ start docker$/m);
    expect(await host.sh('cat /etc/apt/sources.list.d/{docker,kubernetes}.list')).toMatch(
      /^# disabled.*\n# disabled.*$/,
    );
    await host.sh('apt-get -o APT::Update::Error-Mode=any update');
    await expectNoDrift(inventory, ...TAGS);
  });

  it('finishes what a killed dpkg has left, and holds the packages again', async () => {
    const [host] = hosts;
    await host.sh(`rm /run/stalled; touch /run/stall; apt-mark unhold kubelet docker-ce
      cd /tmp; apt-get download kubectl slow; dpkg --unpack kubectl_*.deb
      systemd-run -q --unit killed dpkg -i /tmp/slow_*.deb`);
    await host.once('[ -e /run/stalled ]', 'systemctl kill -s KILL killed; rm /run/stall');
    await eventually(async () =>
      expect((await host.run(`${APT} install slow`)).output).toContain('dpkg was interrupted'),
    );

    const inventory = await asNode(host);
    const { output } = await succeeds('up', inventory, '--tags', 'packages');
    expect(output).toContain('finish the interrupted install of kubectl');
    expect(await host.sh('dpkg --audit')).toBe('');
    expect(await holds(host)).toBe(OURS);
  });

  it('installs versions from a repo, asks nothing, and keeps to what the owner has chosen', async () => {
    const [host] = hosts;
    const asking = `. /usr/share/debconf/confmodule; [ "$DEBIAN_FRONTEND" = noninteractive ]`;
    const { url, key } = await publishDebs('apt-tools', [
      { name: 'tool', version: '2:1.5+dfsg-1', files: { 'etc/tool.conf': 'old\n' } },
      { name: 'tool', version: '2:1.50-1', files: { 'etc/tool.conf': 'new\n' }, scripts: { postinst: asking } },
      { name: 'rival', version: '1.0-1', fields: { Conflicts: 'tool' } },
    ]);
    const repo = { id: 'tools', baseurl: url, suites: 'stable', components: 'main', gpgkey: key };
    const tool = (version: string) => ({ package: { name: 'tool', version } });
    expectOk(await play(host, [{ repo }, tool('1.5')]));
    expect(await status(host, 'tool')).toBe('2:1.5+dfsg-1 ii');

    await host.sh('echo mine >/etc/tool.conf; apt-mark hold tool');
    expect((await play(host, [tool('1.50')])).output).toContain('tool is on hold');
    await host.sh('apt-mark unhold tool');
    const result = await play(host, [tool('1.50'), { package: 'rival' }]);
    expectFailure(result, 'apt would have to remove tool');
    expect(await host.sh('tool; cat /etc/tool.conf')).toBe('2:1.50-1\nmine');
  });

  it('patches for security alone, and then all but its own packages, and needrestart restarts nothing', async () => {
    const [host] = hosts;
    await host.sh(`${APT} install lab-sample=1.0-1; apt-mark unhold cri-tools
      echo '$nrconf{restart} = "a";' >/etc/needrestart/conf.d/owner.conf
      cp /usr/bin/sleep /usr/local/bin/old; systemd-run -q --unit old-program sh -c 'exec /usr/local/bin/old 9000'`);
    await host.once('pgrep -x old', 'rm /usr/local/bin/old; cp /usr/bin/sleep /usr/local/bin/old');
    await offerDebs(hosts, 'apt-newer', [{ name: 'cri-tools', version: '9.0.0-1' }]);
    const [inventory, before] = await Promise.all([asPlainHost(host), startOf(host, 'old-program')]);

    await host.write('/etc/apt/preferences', 'Package: *\nPin: release a=*-security\nPin-Priority: -1\n');
    expect((await succeeds('patch', inventory, '--security', '--check')).output).not.toContain('lab-outdated');
    await host.sh('rm /etc/apt/preferences');
    const security = await succeeds('patch', inventory, '--security', '--allow', 'upgrade');
    expect(security.output).toMatch(/~ update lab-outdated(?!,)/);
    expect(await host.sh('lab-outdated; lab-sample')).toBe('1.1-1\n1.0-1');
    await succeeds('patch', inventory, '--allow', 'upgrade');
    expect(await host.sh('lab-sample')).toBe('2.0-1');
    expect(await status(host, 'cri-tools')).toBe('1.34.0-1.1 ii');
    expect(await startOf(host, 'old-program')).toBe(before);

    // The owner's own apt shows that needrestart was ready to.
    await host.sh(`${APT} install --reinstall lab-sample`);
    await eventually(async () => expect(await startOf(host, 'old-program')).not.toBe(before));
    await host.sh('rm /etc/needrestart/conf.d/owner.conf /etc/apt/sources.list.d/apt-newer.list');
  });

  longTest('says that a key has expired, and fetches it again once it is prolonged', async () => {
    const [host] = hosts;
    const baseurl = `https://stand-ins.test/${prefix}-expired`;
    const { prolong } = await publishWithExpiredKey(baseurl, [{ name: 'signed', version: '1.0-1' }]);
    const tasks = [
      { repo: { id: 'expired', baseurl, suites: '/', gpgkey: `${baseurl}/Release.key` } },
      { package: 'signed' },
    ];
    const refused = await play(host, tasks);
    expectFailure(refused, /The signing key has expired/);
    await prolong();
    expectOk(await play(host, tasks));
    expect(await host.sh('signed')).toBe('1.0-1');
  });

  longTest('asks for a reboot after a new C library, and when a package has asked for one', async () => {
    const [host] = hosts;
    const inventory = await asPlainHost(host);
    const planned = async () => (await succeeds('patch', inventory, '--check')).output;
    expect(await planned()).not.toContain('reboot for');
    await host.sh(`${APT} install --reinstall libc6`);
    expect(await planned()).toMatch(/reboot for the new libc6\b/);
    await host.sh('touch /run/reboot-required; echo agent >/run/reboot-required.pkgs');
    expect(await planned()).toContain('reboot for the new libc6, agent');
    await succeeds('patch', inventory, '--allow', 'reboot');
    expect(await planned()).not.toContain('reboot for');
  });

  longTest('mends a package that was cut while it was unpacked, and brings back documentation', async () => {
    const [host] = hosts;
    const { postinst } = stalling('halved').scripts;
    await offerDebs(hosts, 'apt-cut', [
      { name: 'halved', version: '1.0-1', scripts: { preinst: postinst } },
      { name: 'manual', version: '1.0-1', files: { 'usr/share/doc/manual/README': 'read me\n' } },
    ]);
    await host.sh(`echo 'path-exclude=/usr/share/doc/*' >/etc/dpkg/dpkg.cfg.d/lean; ${APT} update; ${APT} install manual
      rm -f /run/stalled; touch /run/stall; systemd-run -q --unit cut sh -c '${APT} install halved'`);
    await host.once('[ -e /run/stalled ]', 'systemctl kill -s KILL cut; rm /run/stall');
    expectOk(await play(host, [{ package: 'halved' }, { package: { name: 'manual', docs: true } }]));
    expect(await host.sh('halved; dpkg --audit; cat /usr/share/doc/manual/README')).toBe('1.0-1\nread me');
  });

  longTest('lets chrony replace a systemd-timesyncd that is off', async () => {
    const [host] = hosts;
    await host.sh('systemctl disable --now systemd-timesyncd');
    const { output } = await succeeds('up', await asNode(host), '--tags', 'packages');
    expect(output).toContain('install chrony, which replaces systemd-timesyncd');
    expect(await status(host, 'chrony')).toMatch(/ ii$/);
  });

  return hosts;
}

describe('Debian 13', () => {
  const hosts = withRealApt('aptnew', 'debian:13', test);

  longTest("explains a signature that sqv refuses, and does not install from Kubernetes' mirror", async () => {
    const [host] = hosts;
    const mirror = 'https://stand-ins.test/apt-weak';
    const packages = [{ name: 'kubectl', version: '1.34.9-1.1' }];
    const signed = await publishWithExpiredKey(`${mirror}/core:/stable:/v1.34/deb`, packages, [
      '--digest-algo',
      'SHA1',
    ]);
    await signed.prolong();
    await host.sh(`${APT} --allow-change-held-packages remove kubectl`);
    const result = await provision(['up', await asNode(host, { mirrors: { deb: { kubernetes: mirror } } }), ...TAGS]);
    expectFailure(result, 'refuses that kind of signature');
    expect((await host.run('command -v kubectl')).code).toBe(1);
  });
});

describe.runIf(process.env.PROVISION_LONG)('Debian 12', () => {
  withRealApt('aptold', 'debian:12', longTest);
});

describe.runIf(process.env.PROVISION_LONG)('behind a proxy and a mirror', () => {
  const hosts = useHosts('aptclosed', 1, { os: 'debian:13' });

  longTest('installs through both, and shows no password', async () => {
    const [host] = hosts;
    const [port, password, proxyPassword] = [18_889, `mirror's"secret"$2#@`, 'proxy-secret-1'];
    const [config, key, cert] = ['tinyproxy.conf', 'key', 'pem'].map((name) => join(scratchFolder(), name));
    await installPrograms({ tinyproxy: 'tinyproxy-bin' });
    writeFileSync(config, `Listen ${GATEWAY}\nPort ${port}\nBasicAuth provision ${proxyPassword}\n`);
    const proxy = start(['tinyproxy', '-d', '-c', config]);
    const subject = ['-subj', '/CN=mirror', '-addext', `subjectAltName=IP:${GATEWAY}`];
    expectOk(
      await run(['openssl', 'req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject]),
    );
    const mirror = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (request, response) => {
      if (request.headers.authorization === `Basic ${btoa(`reader:${password}`)}`)
        serveFolder(statePath('www'))(request, response);
      else response.writeHead(401, { 'www-authenticate': 'Basic realm="mirror"' }).end();
    });
    onTestFinished(() => {
      proxy.kill();
      mirror.close().closeAllConnections();
    });
    await new Promise<void>((resolve) => mirror.listen(0, GATEWAY, resolve));
    await eventually(() => answersOn(GATEWAY, port));
    await host.sh(`nft 'add table ip closed; add chain ip closed out { type filter hook output priority 0; };
      add rule ip closed out ip daddr ${GATEWAY} tcp dport { 80, 443 } reject with tcp reset'`);

    const url = `https://${GATEWAY}:${(mirror.address() as AddressInfo).port}/pkgs.k8s.io`;
    const inventory = await asNode(host, {
      proxy: { url: `http://${GATEWAY}:${port}`, username: 'provision', password: proxyPassword },
      mirrors: { ca: [caFile, cert], deb: { kubernetes: { url, username: 'reader', password } } },
    });
    const { output } = await succeeds('up', inventory, ...TAGS, '-vvv', '--diff');
    expect(await holds(host)).toBe(OURS);
    const readable = await host.sh(
      'cat /var/log/provision/*.log; find /etc/apt /var/log/apt -type f -perm -o=r -exec cat {} +',
    );
    expect(output + readable).not.toMatch(/secret"|proxy-secret/);
    await expectNoDrift(inventory, ...TAGS);
  });
});

async function bundleFor(inventory: string, os = 'debian:13') {
  const file = join(scratchFolder(), 'site.bundle');
  expectOk(
    await provision(['bundle', inventory, '--os', os, '--output', file], { env: { NODE_EXTRA_CA_CERTS: caFile } }),
  );
  return file;
}

describe('from a bundle', () => {
  const hosts = useHosts('aptshut', 1, { os: 'debian:13' });
  const aptFiles = (host: LabHost) => host.sh('find /etc/apt /var/lib/apt/lists -type f -exec sha256sum {} + | sort');

  test("installs what the host lacks from an index past its last day, and leaves the host's sources alone", async () => {
    const [host] = hosts;
    const { url } = await publishDebs(
      'apt-dated',
      [{ name: 'dated', version: '1.0-1', fields: { Depends: 'conntrack' } }],
      {
        release: { 'Valid-Until': 'Wed, 01 Jan 2020 00:00:00 UTC' },
      },
    );
    const sources = join(scratchFolder(), 'debian.list');
    writeFileSync(sources, `deb http://deb.debian.org/debian trixie main\r\ndeb ${url} stable main\r\n`);
    const inventory = await asPlainHost(host, {
      playbooks: ['site.yml'],
      mirrors: { deb: { os: { 'debian:13': sources } } },
    });
    const site = playbookOf(inventory, [{ package: { name: ['dated', 'docker-ce-cli'] } }]);
    const bundle = await bundleFor(inventory);
    expect((await succeeds('bundle', '--list', bundle, '--json')).output).not.toContain('/apt-dated');
    await host.sh(`nft 'add table ip closed; add chain ip closed out { type filter hook output priority 0; };
      add rule ip closed out ip daddr ${GATEWAY} tcp dport { 80, 443 } counter reject with tcp reset'`);
    const before = await aptFiles(host);

    const keyring = '/usr/share/keyrings/debian-archive-keyring.gpg';
    await host.sh(`mv ${keyring} /root/keyring; : >${keyring}`);
    const unsigned = await provision(['up', inventory, '--bundle', bundle]);
    expectFailure(unsigned, "apt does not accept the bundle's");
    expect((await host.run('command -v dated docker')).output).toBe('');
    await host.sh(`mv /root/keyring ${keyring}`);

    await succeeds('up', inventory, '--bundle', bundle);
    expect(await host.sh('dated; apt-mark showauto conntrack; apt-mark showmanual dated')).toBe(
      '1.0-1\nconntrack\ndated',
    );
    expect(await aptFiles(host)).toBe(before);
    expect(await host.sh('nft list table ip closed')).toContain('counter packets 0 ');

    playbookOf(inventory, [{ package: 'socat' }]);
    const lacking = await provision(['run', site, '-i', inventory, '--bundle', bundle]);
    expect(lacking.output).toContain('the bundle lacks socat');
  });

  longTest('sets a node up, and moves its packages to those of a second bundle', async () => {
    const [host] = hosts;
    for (const version of ['1.33.4', '1.34.3']) {
      const inventory = await asNode(host, { kubernetes: { version } });
      const flags = ['--tags', 'sources,os,packages', '--bundle', await bundleFor(inventory)];
      await succeeds('up', inventory, ...flags);
      expect(await status(host, 'kubelet')).toBe(`${version}-1.1 hi`);
      await expectNoDrift(inventory, ...flags);
    }
    expect(await holds(host)).toBe(OURS);
    expect(await host.sh('nft list table ip closed')).toContain('counter packets 0 ');
  });
});

describe.runIf(process.env.PROVISION_LONG)("from a bundle for Ubuntu's stand-in", () => {
  const hosts = useHosts('aptnoble', 1, { os: 'ubuntu:24.04' });

  longTest("takes the newest version from Ubuntu's pockets, and refuses another release's bundle", async () => {
    const inventory = await asPlainHost(hosts[0], { playbooks: ['site.yml'] });
    playbookOf(inventory, [{ package: { name: ['lab-sample', 'conntrack'] } }]);
    const wrong = await provision(['up', inventory, '--bundle', await bundleFor(inventory)]);
    expect(wrong.output).toContain('the bundle has no packages for ubuntu:24.04');
    await succeeds('up', inventory, '--bundle', await bundleFor(inventory, 'ubuntu:24.04'));
    expect(await hosts[0].sh('lab-sample')).toBe('2.0-1');
  });
});
