// The enforcer is the lab's stand-in, so these show what provision does around it, and not that the real one works.
import { expect } from 'vitest';
import { eventually, provision, succeeds, type LabHost } from '../support/index.js';

const DENY_ALL = {
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name: 'deny-all', namespace: 'default' },
  spec: { podSelector: {} },
};

export async function dormantPoliciesNeedConsent(plane: LabHost, inventory: string) {
  const up = ['up', inventory, '--tags', 'network-policy', '--skip-tags', 'proof'];
  await plane.kubectl('-n kube-system delete daemonset kube-network-policies');
  await plane.kubectl('create -f -', { input: JSON.stringify(DENY_ALL) });
  const refused = await provision([...up, '--yes']);
  expect(refused.code, refused.output).toBe(2);
  expect(refused.output).toMatch(/default\/deny-all.*addons.networkPolicy: false.*--allow restrict/s);
  await succeeds(...up, '--allow', 'restrict');
  await plane.kubectl('delete networkpolicy deny-all');
}

/** The real enforcer, too, stays Ready when it cannot write its rules. */
export async function verifyNoticesAnIdleEnforcer(host: LabHost, inventory: string) {
  const enforcer = `-f '^/bin/bash /bin/netpol'`;
  await eventually(() => host.sh(`pkill -STOP ${enforcer}`).then(() => true));
  const { code, output } = await provision(['verify', inventory, '--tags', 'verify-network-policy']);
  await host.sh(`pkill -CONT ${enforcer}`);
  expect(output).toContain(`on ${host.name}, a pod still reaches another`);
  expect(code).toBe(1);
}
