import { forbiddenModules } from '../../cluster/forbidden-modules.js';
import { problems } from '../../cluster/guards.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { mirrorSettings } from '../../cluster/settings/mirrors.js';
import type { CheckContext } from '../../engine/context.js';
import { fileText, textFiles } from '../../facts/files.js';
import { liveSysctl } from '../../facts/sysctl.js';
import { unitState } from '../../facts/units.js';
import { isNode } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';

const RUNTIME_MODULES = ['overlay', 'bridge', 'veth', 'nf_conntrack', 'nf_nat'];
const NODE_MODULES = [...RUNTIME_MODULES, 'br_netfilter', 'vxlan'];

/** A module that is loaded now counts too, as it would be missing after the next boot. */
export async function moduleProblems(context: CheckContext): Promise<string[]> {
  const [forbidden, locked] = await Promise.all([
    forbiddenModules(context, isNode(context.host) ? NODE_MODULES : RUNTIME_MODULES),
    context.read(liveSysctl('kernel.modules_disabled')),
  ]);
  return problems(
    ...forbidden.map(
      ({ path, module, line }) =>
        `${path} forbids the kernel module ${module}, which containers need; remove the line \`${line}\``,
    ),
    locked === '1' && 'kernel.modules_disabled is 1, so the modules for containers cannot load; unset it and reboot',
  );
}

const fapolicydRules = { ...textFiles(sh`/etc/fapolicyd/{rules.d/*,fapolicyd}.rules`), name: 'fapolicyd rules' };

export async function fapolicydProblems({ read, warn }: CheckContext): Promise<string[]> {
  const { active, atBoot } = await read(unitState('fapolicyd.service'));
  if (!active && atBoot !== 'enabled') return [];
  const [config = '', rules] = await Promise.all([
    read(fileText('/etc/fapolicyd/fapolicyd.conf')),
    read(fapolicydRules),
  ]);
  if (/^\s*permissive\s*=\s*1/m.test(config)) return [];
  if (rules.some(({ text }) => /^\s*allow.*(runc|containerd|\/opt\/cni)/m.test(text))) {
    warn('fapolicyd enforces; its rules name the container runtime, but provision cannot tell whether they are enough');
    return [];
  }
  return [
    'fapolicyd enforces, and denies runc and the CNI programs; allow them in /etc/fapolicyd/rules.d, ' +
      'set `permissive = 1` in /etc/fapolicyd/fapolicyd.conf, or run `systemctl disable --now fapolicyd`',
  ];
}

/** Public mirrors and kubeadm's certificates use RSA keys of 2048 bits. */
export async function cryptoPolicyProblems({ read, host, inventory, warn }: CheckContext): Promise<string[]> {
  const [name = '', details = ''] = await Promise.all([
    read(fileText('/etc/crypto-policies/state/current')),
    read(fileText('/etc/crypto-policies/state/CURRENT.pol')),
  ]);
  const leastBits = /^min_rsa_size *= *(\d+)/m.exec(details)?.[1];
  if (leastBits ? Number(leastBits) <= 2048 : !name.startsWith('FUTURE')) return [];

  const policy = `the crypto policy ${name.trim()} refuses RSA keys of 2048 bits`;
  const relax = 'run `update-crypto-policies --set DEFAULT`';
  const { rpm } = inventory.get(mirrorSettings);
  const algorithm = inventory.get(kubernetesSettings).kubeadm['encryptionAlgorithm'] ?? 'RSA-2048';
  const found = problems(
    (!rpm.docker || (isNode(host) && !rpm.kubernetes)) &&
      `${policy}, which public package mirrors use; ${relax}, or name your own in mirrors.rpm`,
    isNode(host) &&
      algorithm === 'RSA-2048' &&
      `${policy}, which kubeadm's certificates have; ${relax}, or for a new cluster set ` +
        'kubernetes.kubeadm.encryptionAlgorithm to RSA-3072',
  );
  if (found.length === 0) warn(`${policy}, so the mirrors need stronger ones`);
  return found;
}
