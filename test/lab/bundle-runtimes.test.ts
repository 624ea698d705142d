// A bundle's images in containerd 2 and in both of Docker's stores, on a host without a cluster. Db2, its installer, its
// base image with its yum, and that image's packages are stand-ins.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect } from 'vitest';
import { stringify } from 'yaml';
import { db2Installer } from '../../lab/build/db2-installer.js';
import { repository, rpms, signingKey } from '../../lab/build/rpm.js';
import { merge } from '../../lab/inventory.js';
import { statePath } from '../../lab/paths.js';
import { criCall } from '../../src/facts/runtime.js';
import { LAYOUTS } from '../../src/tasks/db2/installer.js';
import {
  caFile,
  GATEWAY,
  inventoryFor,
  longTest,
  provision,
  publishPath,
  scratchFolder,
  useHosts,
} from './support/index.js';

describe.runIf(process.env.PROVISION_LONG)('without a network', () => {
  const hosts = useHosts('gaprt', 1, { os: { id: 'centos', version: '10' } });
  const folder = scratchFolder();
  const [file, bundle] = ['inventory.yml', 'site.bundle'].map((name) => join(folder, name));
  const [BUSYBOX, DB2] = ['docker.io/library/busybox:1.37.0', 'icr.io/db2_community/db2:12.1.5.0'];
  const digest = readFileSync(statePath('images/registry-1.docker.io/library/busybox/:1.37.0/digest'), 'utf8');
  const BY_DIGEST = `docker.io/library/busybox@${digest}`;
  let settings = {};

  async function succeeds(changes: object, ...args: string[]) {
    await inventoryFor(hosts, (settings = merge(settings, changes as never)), file);
    const result = await provision([...args, '-i', file], { env: { HOME: folder, NODE_EXTRA_CA_CERTS: caFile } });
    expect(result.code, result.output).toBe(0);
    return result;
  }

  beforeAll(async () => {
    const { packages } = LAYOUTS.find(({ release }) => release === '11.5');
    const built = packages.map((name) => rpms('sample', { package_name: name, package_version: '1.0' }));
    await publishPath('https://stand-ins.test/db2-base', await repository('db2-base', built));
    const repo = (name: string, url: string, key: string) => {
      writeFileSync(join(folder, name), `[os]\nbaseurl=${url}\ngpgkey=file://${key}/key.asc\n`);
      return join(folder, name);
    };
    const key = await signingKey();
    const os = {
      'centos:10': repo('host.repo', 'https://mirror.stream.centos.org/9-stream/BaseOS/x86_64/os', key),
      'rocky:8': repo('base.repo', 'https://stand-ins.test/db2-base', key),
    };
    const changes = {
      mirrors: { rpm: { os } },
      addons: { dashboard: false },
      db2: { installer: await db2Installer(folder, 'server_dec') },
      bundle: { file: bundle, images: [DB2, BY_DIGEST] },
    };
    await succeeds(changes, 'bundle', '--output', bundle, '--os', 'centos:10');
    await hosts[0].sh(`nft 'add table ip gap; add chain ip gap out { type filter hook output priority 0; };
      add rule ip gap out ip daddr ${GATEWAY} tcp dport { 80, 443 } reject with tcp reset'`);
  });

  longTest('containerd 2 tells the kubelet that the images are pinned, also after a second import', async () => {
    const [host] = hosts;
    const up = () => succeeds({}, 'up', '--json', '--tags', 'sources,runtime,images');
    await up();
    expect(await host.sh('containerd --version')).toMatch(/ v?2\./);
    await host.sh(`ctr -n k8s.io images tag --force ${DB2} ${BUSYBOX}`);
    expect((await up()).changed).toEqual([`${host.name} bundle-images`]);

    for (const name of [BUSYBOX, BY_DIGEST]) {
      const field = (value: Buffer) => Buffer.concat([Buffer.from([0x0a, value.length]), value]);
      const call = criCall('ImageService/ImageStatus', field(field(Buffer.from(name))), 20);
      // The image's last field is number 8, `pinned`.
      expect(await host.sh(`${call.source} | od -An -v -tx1 | tr -d ' \\n'`), name).toMatch(/4001$/);
    }
    expect(await host.sh(`ctr -n k8s.io run --rm ${BUSYBOX} test echo runs`)).toBe('runs');
  });

  longTest("Db2's image is built from IBM's installer", async () => {
    await succeeds({}, 'up', '--tags', 'db2');
    expect(await hosts[0].sh('docker exec db2 cat /etc/installed-packages')).toContain('libaio');
    expect(await hosts[0].sh('docker images; ls -A /var/lib/provision/bundle')).not.toMatch(/db2-base|db2-packages/);
    await succeeds({}, 'plan', '--tags', 'db2', '--exit-code');
  });

  for (const store of ['its own', "containerd's"]) {
    longTest(`Docker gets only the layers that ${store} store lacks, under a mirror's name and by digest`, async () => {
      const [host] = hosts;
      await host.sh('docker ps -aq | xargs -r docker rm -f; docker images -q | xargs -r docker rmi -f');
      const docker = { features: { 'containerd-snapshotter': store !== 'its own' } };
      await succeeds({ runtime: { docker } }, 'up', '--tags', 'docker', '--yes');
      expect((await host.sh('docker info')).includes('io.containerd.snapshotter')).toBe(store !== 'its own');

      const mirrored = 'mirror.example.com/icr/db2_community/db2:12.1.5.0';
      const tasks = [
        { container: { name: 'first', image: mirrored, state: 'stopped' } },
        { container: { name: 'second', image: BY_DIGEST, command: ['sleep', '600'], stopSeconds: 0 } },
      ];
      writeFileSync(join(folder, 'play.yml'), stringify([{ name: 'containers', hosts: 'all', tasks }]));
      const mirrors = { registries: { 'icr.io': 'https://mirror.example.com/icr' } };
      const play = () => succeeds({ mirrors }, 'run', join(folder, 'play.yml'), '--json');
      const loads = (await play()).steps.map(({ changes }) => changes[0].summary);
      // Db2's stand-in is built on busybox.
      expect(loads).toEqual([
        expect.stringMatching(/^load mirror.* \([1-9]\d* MB\)$/),
        expect.stringMatching(/\(0 MB\)$/),
      ]);
      expect(await host.sh('docker exec second echo runs')).toBe('runs');
      expect((await play()).changed).toEqual([]);
    });
  }
});
