import { describe, expect, test } from 'vitest';
import { requestFor, type RpmEntry } from '../../../src/platform/el/bundle/package.js';
import { rpmRules as rules } from '../../../src/platform/el/bundle/version.js';
import { closure } from '../../../src/platform/offline/closure.js';
import { resolve } from '../../../src/platform/offline/resolve.js';
import { idsOf, rpm } from './support.js';

const requests = (names: string[], offered: RpmEntry[]) =>
  names.map((text) => requestFor({ name: text.split(' ')[0], version: text.split(' ')[1] }, offered));

function share(offered: readonly RpmEntry[], installed: RpmEntry[], ...names: string[]) {
  const { chosen, missing } = resolve({ rules, offered, installed, wanted: requests(names, [...offered]) });
  return missing.length > 0 ? { missing } : idsOf(chosen);
}

function bundled(offered: RpmEntry[], ...names: string[]) {
  const mayBeInstalled = ({ name }: RpmEntry) => !name.endsWith('-devel');
  return closure({ rules, offered, wanted: requests(names, offered), mayBeInstalled });
}

const policy = (version: string) => [
  rpm(`policy ${version}`, { requires: ['/bin/sh'] }),
  rpm(`policy-targeted ${version}`, { requires: [`policy = ${version}`] }),
  rpm(`policy-devel ${version}`, { requires: [`policy = ${version}`] }),
];
const bash = rpm('bash 5-1', { files: ['/bin/sh'] });
const runtime = rpm('runtime 1-1', { requires: ['policy >= 38'] });

describe('the closure', () => {
  test('serves a host that is behind, whose subpackages must move too', () => {
    const { chosen } = bundled([bash, runtime, ...policy('38-1'), ...policy('38-2'), rpm('other 1-1')], 'runtime');
    expect(idsOf(chosen)).toEqual(['bash 5-1', 'policy 38-2', 'policy-targeted 38-2', 'runtime 1-1']);
    const old = [rpm('bash 4-1', { files: ['/bin/sh'] }), ...policy('34-1').slice(0, 2)];
    expect(share(chosen, old, 'runtime')).toEqual(['policy 38-2', 'policy-targeted 38-2', 'runtime 1-1']);
  });

  test('has the new version of what a package conflicts with', () => {
    const { chosen } = bundled([rpm('a 1-1', { conflicts: ['b < 2', 'c'] }), rpm('b 2-1'), rpm('c 1-1')], 'a');
    expect(idsOf(chosen)).toEqual(['a 1-1', 'b 2-1']);
    expect(share(chosen, [rpm('b 1-1')], 'a')).toEqual(['a 1-1', 'b 2-1']);
    expect(share(chosen, [], 'a')).toEqual(['a 1-1']);
  });

  test('has what a host may need on a condition, and the first alternative that is on offer', () => {
    const a = rpm('a 1-1', { requires: ['(b if c)', '(d if x-devel)', '(gone if c)', '(gone or e or f)'] });
    const { chosen, missing } = bundled(
      [a, ...['b', 'c', 'd', 'e', 'f', 'x-devel'].map((name) => rpm(`${name} 1-1`))],
      'a',
    );
    expect([idsOf(chosen), missing]).toEqual([['a 1-1', 'b 1-1', 'e 1-1'], []]);
  });

  test('lists all that is not on offer, with who needs it', () => {
    const offered = [
      rpm('a 1-1', { requires: ['b'], recommends: ['gone'] }),
      rpm('b 1-1', { requires: ['a', 'c > 1'] }),
      rpm('c 1-1'),
    ];
    expect(bundled(offered, 'a', 'c 2', 'z').missing).toEqual(['c 2', 'z', 'c > 1 (for b 1-1)']);
  });
});

describe("a host's share", () => {
  test('leaves alone what is new enough, and what was broken before', () => {
    const installed = [bash, ...policy('38-1'), rpm('broken 1-1', { requires: ['gone'] })];
    expect(share([runtime, ...policy('38-2')], installed, 'runtime')).toEqual(['runtime 1-1']);
  });

  test('names an installed package that cannot follow', () => {
    expect(share([runtime, ...policy('38-2').slice(0, 2)], [bash, ...policy('34-1')], 'runtime')).toEqual({
      missing: ['a newer policy-devel, as the installed one needs policy = 34-1'],
    });
  });

  test('downgrades what is asked for, and nothing else', () => {
    expect(share(policy('34-1'), [bash, policy('38-1')[0]], 'policy 34')).toEqual(['policy 34-1']);
    expect(share(policy('34-1'), [bash, policy('38-1')[0]], 'policy-targeted')).toEqual({
      missing: ['a version of policy-targeted that goes with the installed policy 38-1'],
    });
  });

  test('takes a minor to its newest patch, and not to a longer number', () => {
    const offered = ['1.3.2-1', '1.3.10-1', '1.34.0-1'].map((version) => rpm(`kubelet ${version}`));
    expect(share(offered, [], 'kubelet 1.3')).toEqual(['kubelet 1.3.10-1']);
  });

  test('goes back to an older version that a later package needs', () => {
    const offered = [
      rpm('a 1-1', { requires: ['lib', 'b'] }),
      rpm('b 1-1', { requires: ['lib = 1'] }),
      rpm('lib 1-1'),
      rpm('lib 2-1'),
    ];
    expect(share(offered, [], 'a')).toEqual(['a 1-1', 'b 1-1', 'lib 1-1']);
  });

  test('upgrades the provider that the host has, and not its rival', () => {
    const curl = (name: string, version: string) => rpm(`${name} ${version}-1`, { provides: [`http = ${version}`] });
    const offered = [rpm('a 1-1', { requires: ['http >= 2'] }), curl('curl', '2'), curl('curl-minimal', '2')];
    expect(share(offered, [curl('curl-minimal', '1')], 'a')).toEqual(['a 1-1', 'curl-minimal 2-1']);
  });

  test("meets an installed package's condition that has just come true", () => {
    const installed = [rpm('a 1-1', { requires: ['(a-plugin if b)'] })];
    expect(share([rpm('a 2-1'), rpm('b 1-1'), rpm('a-plugin 1-1')], installed, 'b')).toEqual(['a-plugin 1-1', 'b 1-1']);
  });

  test('counts an obsoleted package as gone, and does not blame the bundle for those that needed it', () => {
    const installed = [
      rpm('runc 1-1', { provides: ['oci-runtime'] }),
      rpm('podman 1-1', { requires: ['oci-runtime'] }),
    ];
    const offered = [rpm('new 1-1', { obsoletes: ['runc'] }), rpm('tool 1-1', { requires: ['runc'] })];
    expect(share(offered, installed, 'new')).toEqual(['new 1-1']);
    expect(share(offered, installed, 'new', 'tool')).toEqual({ missing: ['runc (for tool 1-1)'] });
  });

  test('adds what is recommended only where it fits', () => {
    const offered = [rpm('a 1-1', { recommends: ['b'] }), rpm('b 1-1', { requires: ['c'] })];
    expect(share(offered, [rpm('c 1-1')], 'a')).toEqual(['a 1-1', 'b 1-1']);
    expect(share(offered, [], 'a')).toEqual(['a 1-1']);
  });

  test("takes the modules of the host's own kernel, beside those of another", () => {
    const modules = (version: string) =>
      rpm(`modules ${version}`, { provides: ['installonlypkg(kernel-module)'], requires: [`kernel = ${version}`] });
    const offered = [
      modules('6-1'),
      modules('6-2'),
      modules('6-3'),
      rpm('nft 1-1', { requires: ['(modules if kernel)'] }),
    ];
    expect(share(offered, [rpm('kernel 6-2')], 'nft')).toEqual(['modules 6-2', 'nft 1-1']);
    expect(share(offered, [rpm('kernel 6-1'), rpm('kernel 6-2'), modules('6-2')], 'modules-6-1.x86_64')).toEqual([
      'modules 6-1',
    ]);
  });

  test('keeps a 32-bit library and its twin at one version', () => {
    const offered = [rpm('pam 2-1'), rpm('pam 2-1 i686', { provides: ['pam = 2-1'] })];
    expect(share(offered, [rpm('pam 1-1')], 'pam.i686')).toEqual(['pam 2-1', 'pam.i686 2-1']);
    expect(share(offered, [], 'pam')).toEqual(['pam 2-1']);
  });
});
