import { describe, expect, test } from 'vitest';
import { diagnosisView } from '../../../src/report/doctor.js';
import { render } from '../../../src/report/lines.js';
import { diagnose } from '../../../src/tasks/doctor/examine.js';
import { bare, changed, cluster, fails, fakeHosts, prints } from '../../support/fake-host.js';
import { crashing, diagnosisOf, hostsWith } from './support.js';

const NOT_READY = { node: { ready: false } };
const FULL_DISK = {
  facts: {
    'disk usage': prints('1 4096 1000000 100 500000 400000 /var rw\n'),
    'use of space in /var': prints('4000000\t/var\n3900000\t/var/log\n3800000\t/var/log/big.log\n50000\t/var/lib\n'),
  },
};
const skewed = (seconds: number) => ({ facts: { clock: () => Date.now() + seconds * 1000 } });
const textOf = (diagnosis) =>
  diagnosisView(diagnosis)
    .map((line) => render(line))
    .join('\n');

test('a healthy cluster has no finding, and nothing is written to it', async () => {
  const hosts = hostsWith();
  const diagnosis = await diagnosisOf(hosts);
  expect(diagnosis).toMatchObject({ ok: true, findings: [], notChecked: [] });
  expect(textOf(diagnosis)).toMatch(
    /^Checked: SSH, .*the pods and their images\.\nNo fault found on cp, node1, node2\.$/,
  );
  expect(hosts.writes).toEqual([]);
});

describe('root causes', () => {
  test('a full disk comes before the runtime, the kubelet and the Node that it took down', async () => {
    const node1 = changed(
      bare(),
      FULL_DISK,
      crashing('containerd', 'no space left on device'),
      crashing('kubelet', 'x'),
    );
    const { facts, units } = node1;
    const diagnosis = await diagnosisOf(hostsWith({ node1: { facts, units, ...NOT_READY } }));
    expect(textOf(diagnosis)).toBe(`1. node1: the file system /var is full
   | 0 MB of 3.8 GB are free, and 400000 of 500000 inodes
   | 3.6 GB in /var/log/big.log
   | 49 MB in /var/lib
   Next: Delete or move what is not needed there, or grow the file system.
   It may explain:
     node1: containerd fails to start
     node1: the kubelet fails to start
     node1: the node is NotReady

Found 1 fault.`);
  });

  test('a fault on one host does not explain one on another, and a warning explains nothing', async () => {
    const node2 = { ...NOT_READY, ...skewed(20) };
    const { roots, ok } = await diagnosisOf(hostsWith({ node1: FULL_DISK, node2 }));
    expect(roots).toEqual([
      'node1: the file system /var is full',
      'node2: the node is NotReady',
      'node2: the clock is 20 s ahead of the others',
    ]);
    expect(ok).toBe(false);
  });

  test('expired certificates explain the API, and what needs the API is not checked', async () => {
    const certificates = [{ name: 'ca' }, { name: 'apiserver', daysLeft: -3 }, { name: 'admin.conf', daysLeft: -3 }];
    const diagnosis = await diagnosisOf(hostsWith({ cp: { certificates, apiDown: true } }));
    expect(diagnosis.roots).toEqual([expect.stringMatching(/^cp: the certificate \S+ and 1 more expired on/)]);
    expect(diagnosis.first.command).toMatch(/^provision certs \S+ --renew --limit cp /);
    expect(diagnosis.symptoms).toEqual(['cp: the API cannot be used']);
    expect(diagnosis.notChecked.map(({ subject }) => subject)).toEqual(expect.arrayContaining(['the Nodes']));
    expect(diagnosis.checked).not.toContain('the Nodes');
  });

  test('a clock that is years ahead explains certificates that look expired', async () => {
    const { roots, symptoms } = await diagnosisOf(hostsWith({ node1: skewed(800 * 86_400) }));
    expect(roots).toEqual(['node1: the clock is 800 days ahead of the others']);
    expect(symptoms).toEqual(expect.arrayContaining([expect.stringContaining('kubelet expired')]));
  });

  test('a dead etcd explains the API server, and that the other pods', async () => {
    const refused = fails(7, 'curl: (7) Connection refused');
    const facts = Object.fromEntries(
      ['etcd', 'kube-apiserver', 'kube-scheduler'].map((pod) => [`whether ${pod} answers`, refused]),
    );
    const { roots, symptoms, first } = await diagnosisOf(hostsWith({ cp: { facts, apiDown: true } }));
    expect(roots).toEqual(['cp: etcd is not running']);
    expect(first.evidence).toEqual(['https://127.0.0.1:1234/livez: curl: (7) Connection refused']);
    expect(symptoms).toHaveLength(3);
  });

  test('--limit keeps the control planes, where the cause may lie', async () => {
    const stopped = { units: { 'kubelet.service': 'stopped' as const } };
    const { roots, hosts } = await diagnosisOf(hostsWith({ cp: stopped, node2: stopped }), 'node1');
    expect({ roots, hosts }).toEqual({ roots: ['cp: the kubelet is stopped'], hosts: ['cp', 'node1'] });
  });

  test('hosts that are still bare share one entry', async () => {
    const diagnosis = await diagnosisOf(fakeHosts({ cp: bare(), node1: bare() }));
    expect(textOf(diagnosis)).toMatch(/^1\. cp, node1: the host is not set up\n[^]*\nFound 1 fault\.$/);
  });
});

describe('what could not be checked', () => {
  test('a host that is out of reach is one fault, and all its subjects are listed', async () => {
    const diagnosis = await diagnosisOf(hostsWith({ node1: { unreachable: true, ...NOT_READY } }));
    expect(diagnosis.roots).toEqual(['node1: the host is out of reach']);
    expect(diagnosis.symptoms).toEqual(['node1: the node is NotReady']);
    expect(textOf(diagnosis)).toMatch(
      /Not checked:\n {2}node1: the host's setup, the disks, .*, as the host is out of reach/,
    );
  });

  test.each(['disk usage', 'certificates', 'CRI plugin', 'unit docker.service', 'unready pods'])(
    'all is not well if "%s" cannot be read',
    async (fact) => {
      const diagnosis = await diagnosisOf(hostsWith({ cp: { facts: { [fact]: fails() } } }));
      expect(diagnosis.ok).toBe(false);
      expect(diagnosis.notChecked).toMatchObject([{ reason: expect.stringContaining('Input/output error') }]);
      expect(textOf(diagnosis)).toContain('The diagnosis is incomplete');
    },
  );

  test('what status fails is never passed', async () => {
    const status = async () => [{ kind: 'snapshot', name: 'cp', state: 'failed' as const, detail: 'none was made' }];
    const { ok, findings } = await hostsWith().read((fleet) => diagnose(fleet, [{ tasks: [], status }]));
    expect({ ok, findings }).toMatchObject({ ok: false, findings: [{ evidence: ['none was made'] }] });
  });
});

test('if all hosts agree on the time, it is a warning about this machine', async () => {
  const { ok, roots } = await diagnosisOf(hostsWith({ cp: skewed(-600), node1: skewed(-600), node2: skewed(-600) }));
  expect(roots[0]).toBe('cp: the clock is 10 min behind that of this machine');
  expect(ok).toBe(true);
});

test.each([
  ['1 4096 1000000 100000 500000 400000 / rw', 'the file system / is nearly full', true],
  ['1 4096 1000000000 30000000 0 0 / rw', 'the file system / is nearly full', true],
  ['1 4096 1000000 900000 500000 10 / rw', 'the file system / has no inodes left', false],
  ['1 4096 1000000 900000 500000 400000 / ro,relatime', 'the file system / is read-only', false],
])('a disk that reads %s: %s', async (row, summary, ok) => {
  const facts = { 'disk usage': prints(row), 'use of inodes in /': [] };
  expect(await diagnosisOf(hostsWith({ node1: { facts } }))).toMatchObject({ ok, findings: [{ summary }] });
});

test("the evidence is from a unit's last run, without routine lines", async () => {
  const log = `E0101 10:00:00.000000      12 old.go:1] "an old complaint"
Started kubelet.service.
Flag --old has been deprecated
I0101 10:00:01.000000      13 server.go:1] "Kubelet version"
E0101 10:00:01.000000      13 run.go:72] "command failed" err="running with swap on is not supported"
kubelet.service: Main process exited, code=exited, status=1/FAILURE
Started kubelet.service.
`;
  const { first } = await diagnosisOf(hostsWith({ node1: crashing('kubelet', log) }));
  expect(first.evidence.slice(1)).toEqual(['"command failed" err="running with swap on is not supported"']);
  expect(first.advice).toContain('turns swap off');
});

test("a worker's runtimes are ours if the cluster is, although only control planes record that", async () => {
  const broken = crashing('containerd', 'containerd: failed to load TOML');
  const node1 = { ...broken, membership: { origin: undefined } };
  expect((await diagnosisOf(hostsWith({ node1 }))).first.command).toMatch(/^provision up /);
  const adopted = await diagnosisOf(hostsWith({ node1 }, {}, cluster({ origin: 'adopted' })));
  expect(adopted.first).toMatchObject({ command: expect.stringContaining('systemctl restart'), symptoms: [] });
});

describe('pods', () => {
  function withPod(status: object, events = '') {
    const pod = { metadata: { namespace: 'shop', name: 'web' }, spec: { nodeName: 'node1' }, status };
    const facts = {
      'unready pods': prints('shop web 0/1 Pending 0 1m\nshop db 2/2 Running 0 1m\n'),
      'named objects': { value: [pod] },
      'log of pod web': events,
    };
    return diagnosisOf(hostsWith({ cp: { facts } }));
  }
  const waiting = (message: string) => ({
    containerStatuses: [
      { name: 'web', image: 'r.example/web:1', state: { waiting: { reason: 'ErrImagePull', message } } },
    ],
  });
  const since = (seconds: number) => ({
    conditions: [
      { type: 'Ready', status: 'False', lastTransitionTime: new Date(Date.now() - seconds * 1000).toISOString() },
    ],
  });

  test.each([
    ['failed to resolve reference "r.example/web:1": not found', 'there is no such image'],
    [
      'tls: failed to verify certificate: x509: certificate signed by unknown authority',
      "the registry's certificate is not accepted",
    ],
    ['dial tcp: lookup r.example on 192.0.2.53:53: no such host', "the registry's name does not resolve"],
    ['proxyconnect tcp: dial tcp 192.0.2.9:3128: connect: connection refused', 'the proxy does not let it through'],
    ['dial tcp 192.0.2.9:443: i/o timeout', 'the registry does not answer'],
    ['unexpected status from HEAD request: 401 Unauthorized', 'the registry refuses it'],
    ['429 Too Many Requests - toomanyrequests', 'the registry limits the number of pulls'],
  ])('a pull that fails with %s', async (message, because) => {
    const { roots, first } = await withPod(waiting(message));
    expect(roots).toEqual([`node1: r.example/web:1 cannot be pulled, as ${because}`]);
    expect(first.evidence).toContain(message);
  });

  test('the pause image, which only events tell of', async () => {
    const event = 'Failed to create pod sandbox: failed to get sandbox image "registry.k8s.io/pause:3.10": not found';
    expect((await withPod(since(5), event)).roots).toEqual([expect.stringContaining('pause:3.10 cannot be pulled')]);
  });

  test('one that is starting is a warning for two minutes, and then a fault', async () => {
    expect(await withPod(since(30))).toMatchObject({ ok: true, roots: ['node1: the pod shop/web is starting'] });
    expect(await withPod(since(300))).toMatchObject({ ok: false, roots: ['node1: the pod shop/web is starting'] });
  });
});
