// Real Docker and systemd. Db2 itself, its installer and the base images are the lab's stand-ins.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { beforeAll, describe, expect, test } from 'vitest';
import { db2Installer } from '../../lab/build/db2-installer.js';
import { db2AdmitsOnlyItsClients } from './checks/db2-clients.js';
import { eventually, inventoryFor, provision, run, scratchFolder, startProvision, useHosts } from './support/index.js';

const FIRST_PASSWORD = `p@ss w'o"rd$(id);\\1`;
const SECOND_PASSWORD = 'Second-Pw-4711';

const hosts = useHosts('db', 1);
const sh = (script: string, input?: string) => hosts[0]!.sh(script, { input });
const inspect = (format: string) => sh(`docker container inspect --format '${format}' db2`);
const life = () => inspect('{{.Id}} {{.State.StartedAt}}');
const clp = (commands: string) =>
  sh(`docker exec -i db2 su - db2inst1 -c 'db2 +p -x' | grep -v -e '^ *Database' -e '^$' || true`, commands);
const query = (sql: string) => clp(`connect to sample\n${sql}\nterminate\n`);
const login = (password: string) => clp(`connect to sample user db2inst1 using '${password.replaceAll("'", "''")}'\n`);
const diagnostics = (dataDir = '/var/lib/db2') => sh(`cat ${dataDir}/config/db2inst1/sqllib/db2dump/db2diag.log`);
const comesBack = (rows: string) => eventually(async () => expect(await query('select v from kept')).toBe(rows));

async function greeting(port = 50000) {
  const socket = connect(port, hosts[0]!.address);
  await once(socket, 'connect');
  return text(socket);
}

let folder: string;
let inventory: string;
let settings: Record<string, unknown> = { password: FIRST_PASSWORD };

async function configure(changes: Record<string, unknown>) {
  settings = { ...settings, ...changes };
  await inventoryFor(hosts, { hosts: { db1: { roles: ['db2'] } }, db2: settings }, inventory);
}

const cli = (command: string, ...flags: string[]) => provision([command, inventory, ...flags]);
const onlyDb2 = (command: string, ...flags: string[]) => cli(command, '--tags', 'db2', ...flags);

async function up(...flags: string[]) {
  const result = await onlyDb2('up', ...flags);
  expect(result.code, result.output).toBe(0);
  return result;
}

async function planned() {
  const { steps, code, output } = await onlyDb2('plan', '--json');
  expect(code, output).toBe(0);
  return steps.find(({ task }) => task === 'db2')!.changes!;
}

/** What `doctor` finds wrong with Db2. */
async function faults(...flags: string[]) {
  const { findings, notChecked } = JSON.parse((await cli('doctor', '--json', ...flags)).stdout);
  expect(notChecked).toEqual([]);
  return findings.filter(({ area }) => area === 'db2').map(({ summary }) => summary);
}

const summaries = async () => (await planned()).map(({ summary }) => summary);

beforeAll(async () => {
  folder = scratchFolder();
  inventory = join(folder, 'inventory.yml');
  await configure({});
});

describe("IBM's image", () => {
  test('a port in use is refused before any change', async () => {
    await sh('systemd-run --unit=rival --collect /usr/sbin/sshd -D -p 50000');
    await eventually(() => sh('ss -ltn | grep :50000'));
    const { code, output } = await cli('up');
    await sh('systemctl stop rival');
    expect(code).not.toBe(0);
    expect(output).toContain('port 50000 is in use by sshd');
    await sh('! rpm -q docker-ce');
  });

  test('the plan of a bare host defers the container, and says what becomes reachable', async () => {
    const { steps, output } = await cli('plan', '--json');
    expect(steps.find(({ task }) => task === 'db2')!.changes).toContainEqual(
      expect.objectContaining({ deferred: true, exposes: [`${hosts[0]!.address}:50000/tcp (container db2)`] }),
    );
    expect(output).not.toContain('p@ss');
  });

  test('up ends when a login works, and the password is in no process list, label or readable file', async () => {
    await sh(`systemd-run --unit=watcher --collect sh -c 'while sleep 0.05; do ps -eww -o args; done >/root/seen'`);
    const { code, output } = await cli('up', '-v');
    expect(code, output).toBe(0);
    expect(await login(FIRST_PASSWORD)).toBe('');
    expect(await login('wrong')).toContain('SQL30082N');
    await sh('systemctl stop watcher');

    expect(output).toContain(`jdbc:db2://${hosts[0]!.address}:50000/sample`);
    expect(await greeting()).toContain('Db2 stand-in');
    expect(await sh('docker port db2')).toBe(`50000/tcp -> ${hosts[0]!.address}:50000`);
    expect(await inspect('{{.Config.Hostname}} {{index .HostConfig.LogConfig.Config "max-size"}}')).toBe(
      'db2server 20m',
    );
    const seen = await sh('sort -u /root/seen; rm /root/seen');
    expect(seen).toContain('db2 +p');
    expect(output + seen + (await inspect('{{.Config.Labels}}'))).not.toContain('p@ss');
    const readable =
      'find /etc /var/log /var/lib/provision /var/lib/docker/containers /run/provision -type f -perm /077';
    expect(await sh(`${readable} -exec grep -l p@ss {} + || true`)).toBe('');
    await query("create table kept (v text)\ninsert into kept values ('first')");
  });

  test('a second up does nothing in few round trips, and status and verify pass', async () => {
    const before = await life();
    const { changed, summary } = await cli('up', '--json');
    expect(changed).toEqual([]);
    expect(summary.hosts.db1!.roundTrips).toBeLessThanOrEqual(6);
    expect(await life()).toBe(before);
    expect((await cli('status')).stdout).toMatch(/db2 +db1 +ok +sample on/);
    expect((await cli('verify')).code).toBe(0);
    expect(await sh('ls /var/lib/db2/config/db2inst1/sqllib/catalog')).toBe('');
  });

  test('a password that would expire is made to last', async () => {
    await sh('docker exec db2 chage -M 90 db2inst1');
    expect((await up()).stdout).toContain('keep the password of db2inst1 from expiring after 90 days');
    expect(await sh('docker exec db2 grep ^db2inst1: /etc/shadow | cut -d: -f5')).toBe('');
  });

  test("doctor finds no fault, and its report has Db2's logs without the password", async () => {
    const archive = join(folder, 'report.tgz');
    expect(await faults('--report', archive)).toEqual([]);
    const { stdout } = await run(['tar', '-xzOf', archive, '--wildcards', '*/db2.log', '*/db2diag.log', '*/db2/*']);
    for (const part of ['Setup has completed', await diagnostics(), 'HostConfig.PortBindings: {"50000/tcp"']) {
      expect(stdout).toContain(part);
    }
    expect(stdout).not.toContain('DB2INST1_PASSWORD');
  });

  test('what is stopped or missing fails status and verify, and is mended without consent', async () => {
    await sh('docker stop db2');
    expect(await summaries()).toEqual(['start the container db2']);
    expect(await cli('status')).toMatchObject({ code: 1, stdout: expect.stringContaining('the container is exited') });
    expect((await cli('verify')).code).toBe(1);
    expect(await faults()).toEqual(["Db2's container is exited"]);
    await up();

    await sh(`docker exec db2 su - db2inst1 -c 'db2stop force'`);
    expect(await summaries()).toEqual(['start the Db2 instance']);
    await up();

    await sh('docker exec -i db2 chpasswd', 'db2inst1:changed-by-hand\n');
    expect((await cli('verify')).output).toContain('SQL30082N');
    expect(await summaries()).toEqual(['set the password of db2inst1']);
    await up();
    expect(await login(FIRST_PASSWORD)).toBe('');

    await sh('docker stop db2; docker rm db2');
    await up();
    expect(await query('select v from kept')).toBe('first');
  });

  test('verify waits for a Db2 that is starting, and up takes a backup that is due', async () => {
    await sh('docker restart db2');
    expect((await cli('verify')).code).toBe(0);

    await clp(
      ['OFF', 'DISK:/database/logs'].map((to) => `update db cfg for sample using LOGARCHMETH1 ${to}\n`).join(''),
    );
    expect(await faults()).toEqual(['sample accepts no connection until it is backed up']);
    await up();
    expect(await query('select v from kept')).toBe('first');
    expect(await summaries()).toEqual([]);
  });

  test('a log that has lost the end of the setup does not make a working Db2 wait', async () => {
    await sh(`truncate -s 0 ${await inspect('{{.LogPath}}')}`);
    expect(await sh('docker logs db2')).toBe('');
    expect((await cli('status')).stdout).toMatch(/db2 +db1 +ok +sample on/);
    await up();
  });

  test('a plan does not start a stopped Docker through its socket', async () => {
    await sh('systemctl stop docker.service');
    expect((await cli('plan', '--exit-code')).code).toBe(3);
    await sh('! systemctl is-active docker.service');
    await sh('systemctl start docker.service');
    await comesBack('first');
  });

  test('it stops cleanly and comes back after a reboot, and when Docker starts before the address is up', async () => {
    await hosts[0]!.restart();
    await comesBack('first');
    await sh(`
      address=$(ip -o -4 address show eth0 | awk '{print $4}') route=$(ip route show default)
      ip address del $address dev eth0
      systemctl restart docker
      ip address add $address dev eth0
      [ -z "$route" ] || ip route replace $route`);
    await comesBack('first');
    expect(await greeting()).toContain('Db2 stand-in');
    expect(await diagnostics()).not.toContain('crash recovery');
    expect(await sh('systemctl show -p TimeoutStopUSec docker')).toBe('TimeoutStopUSec=3min');
  });

  test('its port admits only its clients, also after a reload, a restart of Docker and a reboot', () =>
    db2AdmitsOnlyItsClients(hosts[0]!, inventory, configure));

  test('new settings need consent, keep the data and take effect, even if the run is killed', async () => {
    const before = await life();
    await configure({
      database: 'second',
      password: SECOND_PASSWORD,
      memory: '2g',
      port: 50001,
      bindAddress: '0.0.0.0',
    });
    const recreation = (await planned()).find(({ risk }) => risk === 'restart')!;
    expect(recreation.diff).toContain('+env: DB2INST1_PASSWORD (new value)\n');
    expect(recreation.diff).toContain('+memory: 2048 MB\n');
    expect((await onlyDb2('up')).code).toBe(2);
    expect(await life()).toBe(before);

    const doomed = startProvision(['up', inventory, '--tags', 'db2', '--allow', 'restart']);
    await eventually(async () => (await life()) !== before, { intervalMs: 50 });
    doomed.kill('SIGKILL');
    await doomed.done;
    await up();

    expect(await login(SECOND_PASSWORD)).toBe('');
    expect(await login(FIRST_PASSWORD)).toContain('SQL30082N');
    expect(await query('select v from kept')).toBe('first');
    expect(await clp('connect to second\n')).toBe('');
    await configure({ database: 'sample' });
    expect(await inspect('{{.HostConfig.Memory}}')).toBe(String(2 * 2 ** 30));
    expect(await greeting(50001)).toContain('Db2 stand-in');
    expect(await sh(`docker ps -a --format '{{.Names}}'`)).toBe('db2');
    expect(await diagnostics()).not.toContain('crash recovery');
  });

  test('an empty data folder is refused until the data has moved, with or without a container', async () => {
    await sh('docker stop db2; mv -T /var/lib/db2 /var/lib/unmounted');
    expect((await onlyDb2('up', '--yes')).output).toContain('/var/lib/db2 has no data');
    await sh('mv -T /var/lib/unmounted /var/lib/db2');
    await configure({ dataDir: '/srv/db2' });
    expect((await onlyDb2('up', '--yes')).output).toContain("Db2's data is in /var/lib/db2, and /srv/db2 has none");
    await sh('docker rm db2');
    expect((await onlyDb2('up', '--yes')).output).toContain("Db2's data is in /var/lib/db2");
    await sh('mv -T /var/lib/db2 /srv/db2');
    await up();
    expect(await query('select v from kept')).toBe('first');
  });

  test('a container that exits fails the run with its log', async () => {
    await configure({ env: { ARCHIVE_LOGS: 'maybe' } });
    const { code, output } = await onlyDb2('up', '--yes');
    expect(code).toBe(1);
    expect(output).toContain('ARCHIVE_LOGS must be true or false');
    await configure({ env: undefined });
  });

  test("someone else's container is replaced only with --allow adopt, and is kept", async () => {
    await sh('docker rm -f db2; docker create --name db2 --restart always docker.io/library/busybox:1.37.0');
    const theirs = await inspect('{{.Id}}');
    expect((await onlyDb2('up', '--yes')).code).toBe(2);
    expect(await inspect('{{.Id}}')).toBe(theirs);
    await up('--allow', 'adopt');
    expect(await sh(`docker inspect -f '{{.HostConfig.RestartPolicy.Name}}' ${theirs}; docker rm ${theirs}`)).toMatch(
      /^no\n/,
    );
    expect(await query('select v from kept')).toBe('first');
  });

  test('scripts run once in name order, and a failed one is rolled back and tried again', async () => {
    const write = (name: string, sql: string) => writeFileSync(join(folder, 'sql', name), sql);
    mkdirSync(join(folder, 'sql'));
    write('01 create.sql', "\uFEFFcreate table log (v text);\r\ninsert into log values ('$HOME `one`');");
    write("02-zoë's.SQL", "insert into log values ('two');\nnonsense;\n");
    write('03.sql', "insert into log values ('three');\nconnect reset;\n");
    await configure({ scripts: 'sql' });

    const failed = await onlyDb2('up');
    expect(failed.code).toBe(1);
    expect(failed.output).toContain('SQL0104N');
    expect(await query('select v from log')).toBe('$HOME `one`');
    expect((await cli('status')).stdout).toContain("not run yet: 02-zoë's.SQL, 03.sql");
    expect((await cli('verify')).code).toBe(1);

    write("02-zoë's.SQL", "insert into log values ('two');\n");
    write('01 create.sql', 'drop table log;\n');
    const edited = await onlyDb2('up', '--yes');
    expect(edited).toMatchObject({
      code: 1,
      output: expect.stringContaining('01 create.sql was edited after running'),
    });
    expect(await query('select v from log')).toBe('$HOME `one`');
    await configure({ acceptEdits: JSON.parse(/acceptEdits: (\[.*?\])/.exec(edited.output)![1]!) });
    await up();
    expect(await query('select v from log')).toBe('$HOME `one`\ntwo\nthree');
    expect(await query('select name from provision.scripts')).toBe("01 create.sql\n02-zoë's.SQL\n03.sql");

    renameSync(join(folder, 'sql', '03.sql'), join(folder, 'sql', "04 l'été.sql"));
    await configure({ acceptEdits: undefined });
    await up();
    expect(await query('select v from log')).toBe('$HOME `one`\ntwo\nthree');
    expect(await query('select name from provision.scripts')).toBe("01 create.sql\n02-zoë's.SQL\n04 l'été.sql");
  });

  test('a connection that works in mid-setup starts no script, and is not called healthy', async () => {
    await sh('docker rm -f db2; rm -r /srv/db2; mkdir /srv/db2; touch /srv/db2/hold-setup');
    writeFileSync(join(folder, 'sql', '01 create.sql'), 'create table log (v text);\n');
    const running = startProvision(['up', inventory, '--tags', 'db2']);
    await eventually(() => sh(`docker exec db2 su - db2inst1 -c 'db2 connect to sample && db2 terminate'`));
    expect((await cli('status')).stdout).toContain('starting: Creating database sample');
    expect(await faults()).toEqual(['Db2 is still starting']);
    expect(await query('select name from provision.scripts')).toMatch(/^SQL\d+N/);

    await sh('rm /srv/db2/hold-setup');
    const { code, output } = await running.done;
    expect(code, output).toBe(0);
    expect(await query('select v from log')).toBe('two\nthree');
  });

  test('db2hpu.dest is written for its owner alone, and its drift shows', async () => {
    const path = '/opt/hpu/cfg/db2hpu.dest';
    writeFileSync(join(folder, 's3-key'), 'very/Secret+Key\n');
    const destinations = [{ type: 'AWS_S3', accesskey: 'AKIAEXAMPLE', secretkey: { file: 's3-key' } }];
    await configure({ hpu: { path, owner: 'lab', destinations } });
    expect((await up('--diff', '-v')).output).not.toContain('Secret+Key');
    expect(await sh(`stat -c '%a %U' ${path}; cat ${path}`)).toBe(
      '600 lab\n[AWS_S3]\naccesskey=AKIAEXAMPLE\nsecretkey=very/Secret+Key',
    );
    const idle = await cli('up', '--json');
    expect(idle.changed).toEqual([]);
    expect(idle.summary.hosts.db1!.roundTrips).toBeLessThanOrEqual(6);
    expect((await cli('verify')).code).toBe(0);

    await sh(`echo '[Swift]' >>${path}`);
    expect((await cli('status')).stdout).toContain('has AWS_S3, Swift, unlike the inventory');
    expect((await cli('verify')).output).toContain('differs from db2.hpu');
  });
});

describe("IBM's installer", () => {
  const uploads = '/var/lib/provision/db2-build';
  const freshStart = () => sh('docker rm -f db2; rm -r /srv/db2');
  const digestOf = (file: string) => createHash('sha256').update(readFileSync(file)).digest('hex');
  let tarball: string;

  test("it is refused on the data of IBM's image, and with another checksum", async () => {
    tarball = await db2Installer(folder, 'expc', 20);
    await configure({ installer: tarball, installerSha256: '0'.repeat(64), scripts: undefined, hpu: undefined });
    expect((await onlyDb2('up', '--yes')).output).toContain('cannot run under Db2 11.1 from an installer');
    await freshStart();
    expect((await onlyDb2('up')).output).toContain(`has the SHA-256 ${digestOf(tarball)}`);
    await configure({ installerSha256: digestOf(tarball) });
  });

  test('the image of Express-C is built once, and holds no password', async () => {
    await hosts[0]!.write('/etc/provision/proxy.env', "http_proxy='http://user:proxy-word@127.0.0.1:9'\n", '600');
    await up();
    const log = await sh('rm /etc/provision/proxy.env; cat /var/log/provision/db2-build.log');
    expect(log).toContain('would use the proxy 127.0.0.1:9');
    expect(log).not.toContain('proxy-word');
    expect(await sh(`cat ${uploads}/*/installer.tar.gz | sha256sum`)).toContain(digestOf(tarball));
    expect(await login(SECOND_PASSWORD)).toBe('');
    expect(await greeting(50001)).toContain('Db2 stand-in');
    const image = await inspect('{{.Config.Image}}');
    expect(
      await sh(`docker save ${image} | grep -ac -e ${SECOND_PASSWORD} -e proxy-word -e expc/padding || true`),
    ).toBe('0');
    expect(await clp('get db cfg for sample\n')).toContain('(LOGARCHMETH1) = DISK:/database/logs');
    expect(await sh('docker images --quiet --filter dangling=true')).toBe('');
    const idle = await cli('up', '--json');
    expect(idle.changed).toEqual([]);
    expect(idle.summary.hosts.db1!.roundTrips).toBeLessThanOrEqual(6);
    expect((await cli('verify')).code).toBe(0);
    await query("create table kept (v text)\ninsert into kept values ('built')");
  });

  test('its container stops cleanly, mends db2nodes.cfg, and exits when Db2 dies', async () => {
    await sh('docker stop db2');
    expect(await inspect('{{.State.ExitCode}}')).toBe('0');
    expect(await diagnostics('/srv/db2')).toMatch(/stopped cleanly$/);
    await sh('echo 0 elsewhere 0 >/srv/db2/config/db2inst1/sqllib/db2nodes.cfg; docker start db2');
    await comesBack('built');

    await sh(`docker exec db2 sh -c 'kill -KILL $(pgrep -x db2sysc)'`);
    await eventually(async () => expect(await inspect('{{.RestartCount}}')).toBe('1'));
    await comesBack('built');
  });

  test('an upload that was cut goes on where it ended, and a damaged one starts again', async () => {
    const [path, image] = [await sh(`ls ${uploads}/*/installer.tar.gz`), await inspect('{{.Config.Image}}')];
    const forgetImage = `docker tag ${image} spare; docker rmi ${image}`;
    await sh(`${forgetImage}; mv ${path} ${path}.part; truncate -s 17M ${path}.part`);
    const chunksOf = ({ output }: { output: string }) => output.match(/truncate -s \d+/g)?.length;
    expect(await summaries()).toContainEqual(expect.stringContaining('(20 MB, of which 17 MB are there)'));
    expect(chunksOf(await up('-vv'))).toBe(1);

    await sh(`${forgetImage}; rm ${path}; echo damaged >${path}.part`);
    await up();
    expect(await sh(`sha256sum <${path}`)).toContain(digestOf(tarball));
  });

  test('another tarball rebuilds the image and updates the instance', async () => {
    await configure({ installer: await db2Installer(folder, 'expc'), installerSha256: undefined });
    expect((await onlyDb2('up', '--allow', 'restart')).code).toBe(2);
    await up('--allow', 'upgrade');
    expect(await query('select v from kept')).toBe('built');
    expect(await diagnostics('/srv/db2')).toContain('instance updated');
    expect(await sh(`ls ${uploads} | wc -l`)).toBe('1');
  });

  test.each([
    ['11.5', '11.1'],
    ['12.1', '11.5'],
  ])('%s is refused on the data of %s, and builds too', async (release, earlier) => {
    await configure({ installer: await db2Installer(folder, 'server_dec', 0.01, `${release}.9.0`) });
    expect((await onlyDb2('up', '--yes')).output).toContain(`was made by Db2 ${earlier} from an installer`);
    await freshStart();
    await up();
    expect(await sh('docker exec db2 ls /opt/ibm/db2')).toBe(`V${release}`);
    expect(await login(SECOND_PASSWORD)).toBe('');
  });
});

test("a playbook's container is created, left alone, stopped and removed, and its volume stays", async () => {
  const playbook = join(folder, 'playbook.yml');
  const converge = async (state: string, ...flags: string[]) => {
    const container = {
      name: 'web',
      image: 'busybox:1.37.0',
      state,
      command: ['sh', '-c', 'echo "[$WORDS]" >/data/seen; sleep 1000'],
      env: { WORDS: ' a=b "c" ' },
      volumes: ['kept:/data', '/srv/:/srv/:ro'],
      ports: ['8080:80', '127.0.0.1:5353:53/udp'],
      stopSeconds: 0,
    };
    writeFileSync(playbook, JSON.stringify([{ name: 'web', hosts: 'all', tasks: [{ container }] }]));
    return provision(['run', playbook, '-i', inventory, '--json', ...flags]);
  };
  expect((await converge('running')).changed).toHaveLength(1);
  expect(await converge('running')).toMatchObject({ code: 0, changed: [] });
  await converge('stopped');
  expect(await sh('docker inspect -f {{.State.Status}} web')).toBe('exited');
  expect((await converge('absent')).code).toBe(2);
  await converge('absent', '--allow', 'remove');
  expect(await sh('! docker inspect web >/dev/null && cat /var/lib/docker/volumes/kept/_data/seen')).toBe(
    '[ a=b "c" ]',
  );
});
