// What `up` refuses, or asks about, on a running cluster. Only the hosts' state decides these, so they need no lab.
import { describe, expect, it } from 'vitest';
import { cluster, controlPlaneOf, fakeHosts, memberOf } from '../../support/fake-host.js';

/** Runs `up` with every consent. A fake host fails the first write, so `writes` shows whether one was tried. */
async function expectRefusal(hosts, message, options = {}) {
  const allow = ['restart', 'reboot', 'upgrade', 'remove', 'adopt'];
  const { outcome, errors, changed, writes } = await hosts.run('cluster', { allow, ...options });
  expect(errors.join('\n')).toContain(message);
  expect({ outcome, changed, writes }).toEqual({ outcome: 'failed', changed: [], writes: [] });
}

describe('a cluster at 1.33.4', () => {
  const ours = cluster({ version: '1.33.4' });
  const hostsWith = (kubernetes, worker = {}) =>
    fakeHosts({ one: controlPlaneOf(ours), two: memberOf(ours, worker) }, { kubernetes });

  it.each([
    ['a downgrade', { version: '1.33.1' }, 'downgrade'],
    ['a skipped minor', { version: '1.35' }, 'skip a minor'],
    ['another pod range', { podCidr: '10.200.0.0/16' }, 'the cluster has 10.244.0.0/16'],
    ['another DNS domain', { kubeadm: { networking: { dnsDomain: 'other' } } }, 'dnsDomain cannot change'],
  ])('refuses %s', (_, kubernetes, message) => expectRefusal(hostsWith(kubernetes), message));

  it('refuses an upgrade of only some nodes', () =>
    expectRefusal(hostsWith({ version: '1.34' }), 'this run leaves out', { limit: 'two' }));

  it('refuses an upgrade while a node is not Ready', () =>
    expectRefusal(hostsWith({ version: '1.34' }, { node: { ready: false } }), 'two is not Ready'));
});

describe('a cluster that provision did not build', () => {
  const theirs = cluster({ origin: 'foreign' });
  const hostsWith = (worker) => fakeHosts({ one: controlPlaneOf(theirs), two: memberOf(theirs, worker) });

  it('is refused if a kubelet is not from a package', () =>
    expectRefusal(hostsWith({ packages: { kubelet: undefined } }), 'its kubelet is not from a package'));
});
