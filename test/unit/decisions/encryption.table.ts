import { KEY_FILE, keyFileText, PLAIN } from '../../../src/cluster/encryption/keys.js';
import { cluster, controlPlaneOf, down } from '../../support/fake-host.js';
import { FIRST_KEY } from '../../support/host-states.js';
import { adopted, built, controlPlane, decisionsOf, newHost, threeControlPlanes, worker } from './table.js';

const SECOND_KEY = { name: 'key2-20260202-0d0e0f', secret: Buffer.alloc(32, 'second').toString('base64') };
const plain = cluster({ encrypted: false });
const [on, off] = [true, false].map((encryptSecrets) => ({ kubernetes: { encryptSecrets } }));
const withFile = (text, mode = '0600') => ({ files: { [KEY_FILE]: text === undefined ? text : { text, mode } } });
const withKeys = (...keys) => withFile(keyFileText(keys));
const OWN = { apiServer: { extraArgs: [{ name: 'encryption-provider-config', value: '/etc/kubernetes/own.yaml' }] } };
const ownFlag = {
  'static pods': {
    'kube-apiserver': { image: 'kube-apiserver:v1.34.3', flags: ['--encryption-provider-config=/etc/own.yaml'] },
  },
};
const twoPlain = { cp1: controlPlaneOf(plain), cp2: controlPlaneOf(plain) };
const created = [`create ${KEY_FILE} (secret, so no diff)`];
const edited = [`edit ${KEY_FILE} (secret, so no diff)`];
const risks = ['restart'];

/** Clusters in which no task of encryption has anything to do. */
const LEFT_ALONE = {
  'does nothing where Secrets are encrypted': { hosts: threeControlPlanes() },
  'does nothing where it is switched off': { hosts: controlPlane({}, plain), inventory: off },
  'gives an adopted cluster nothing': { hosts: controlPlane({}, adopted) },
  'keeps an adopted cluster encrypted when the inventory no longer says so': {
    hosts: controlPlane({}, cluster({ origin: 'adopted', encrypted: true })),
  },
  "keeps the owner's config in the overlay": {
    hosts: controlPlane({}, cluster({ encrypted: false, config: OWN })),
    inventory: { kubernetes: { kubeadm: OWN } },
  },
  "keeps the owner's config in a manifest, even if asked to encrypt": {
    hosts: controlPlane({ facts: ownFlag }, adopted),
    inventory: on,
  },
  'keeps a key file to which its owner has added': {
    hosts: controlPlane(withFile(keyFileText([FIRST_KEY]).replace('- secrets', '- secrets\n      - configmaps'))),
  },
};

decisionsOf('kubeadm-init', {
  'starts a new cluster with encryption': {
    hosts: newHost(),
    plans: [/^run kubeadm init/],
    diff: [KEY_FILE, 'encryption-provider-config-automatic-reload'],
  },
});

decisionsOf('encryption-keys', {
  ...LEFT_ALONE,
  'gives a cluster without encryption its first key': { hosts: controlPlane({}, plain), plans: created },
  'gives one to an adopted cluster that asks': { hosts: controlPlane({}, adopted), inventory: on, plans: created },
  'starts nothing under --limit': { hosts: twoPlain, limit: 'cp2' },
  'puts back a file that is gone': { hosts: threeControlPlanes(withFile(undefined)), plans: created },
  'puts back a file that is cut short': {
    hosts: threeControlPlanes(withFile(keyFileText([FIRST_KEY]).slice(0, -12))),
    plans: edited,
  },
  'adds the key that the others write with': { hosts: threeControlPlanes(withKeys(SECOND_KEY)), plans: edited },
  'closes a file that others can read': {
    hosts: controlPlane(withFile(keyFileText([FIRST_KEY]), '0644')),
    plans: [`change ${KEY_FILE}: mode 0644 to 0600`],
  },
  'makes no new key in place of the only copy': { hosts: controlPlane(withFile(undefined)), refuses: 'is missing' },
  "refuses a config of the user's in place of keys that are in use": {
    hosts: controlPlane(),
    inventory: { kubernetes: { kubeadm: OWN } },
    refuses: 'own.yaml would replace',
  },
});

decisionsOf('cluster-settings', {
  ...LEFT_ALONE,
  'adds the flags of encryption': {
    hosts: controlPlane({}, plain),
    plans: [/^change .*encryption-provider-config, .*automatic-reload$/],
    diff: [/^\+.*encryption\.yaml/m],
    risks,
  },
  'takes them out': {
    hosts: controlPlane(),
    inventory: off,
    plans: [/^change .*encryption-provider-config, .*automatic-reload$/],
    diff: [/^-.*encryption\.yaml/m],
    risks,
  },
  'adds none under --limit': { hosts: twoPlain, limit: 'cp2' },
  'takes none out under --limit': { hosts: threeControlPlanes(), inventory: off, limit: 'cp3' },
});

decisionsOf('control-plane-settings', {
  'takes out flags of encryption that only the manifest still has': {
    hosts: controlPlane(
      {
        facts: {
          'static pods': {
            'kube-apiserver': { image: 'kube-apiserver:v1.34.3', flags: [`--encryption-provider-config=${KEY_FILE}`] },
          },
        },
      },
      plain,
    ),
    inventory: off,
    plans: [/^restart .*encryption-provider-config$/],
    risks,
  },
});

decisionsOf('encrypt-secrets', {
  ...LEFT_ALONE,
  'encrypts what a cluster holds': { hosts: controlPlane({}, plain), plans: ['encrypt every Secret in etcd'] },
  'finishes a rotation': { hosts: threeControlPlanes(withKeys(FIRST_KEY, SECOND_KEY)), plans: [/^finish moving/] },
  'removes the file when it is switched off': { hosts: controlPlane(), inventory: off, plans: [/^remove .*yaml/] },
  'waits for a control plane that is down': {
    hosts: { cp1: down(controlPlaneOf(plain)), cp2: controlPlaneOf(plain) },
    skips: 'cp1 is out of reach',
    warns: ['cp1 is out of reach'],
  },
  'waits for one that the inventory lacks': {
    hosts: { cp1: controlPlaneOf(plain, { entry: false }), cp2: controlPlaneOf(plain) },
    skips: 'cp1 is not in the inventory',
    warns: ['cp1 is not in the inventory'],
  },
});

decisionsOf('decrypt-secrets', {
  ...LEFT_ALONE,
  'decrypts when it is switched off': { hosts: controlPlane(), inventory: off, plans: [/as plain text/] },
  'has done so once the file has no key': { hosts: controlPlane(withKeys(PLAIN)), inventory: off },
});

decisionsOf('rotate-key', {
  'needs no consent': { hosts: threeControlPlanes(), plans: [/^make a new key/] },
  'needs every control plane': {
    hosts: { cp1: down(controlPlaneOf(built)), cp2: controlPlaneOf(built) },
    refuses: 'cp1 is out of reach',
  },
  'needs a cluster': { hosts: newHost(), refuses: 'no API server answers' },
  'needs encryption': { hosts: controlPlane({}, plain), refuses: 'not every API server has encryption keys' },
  'has no key where it is off': { hosts: controlPlane({}, adopted), refuses: 'no key to rotate' },
  "leaves the owner's keys alone": { hosts: controlPlane({ facts: ownFlag }, adopted), refuses: "its owner's" },
});

const UNIT = '/usr/lib/systemd/system/kubelet.service';
const openFiles = { files: { [UNIT]: '', '/etc/kubernetes/kubelet.conf': { text: '', mode: '0400' } } };

decisionsOf('file-modes', {
  'closes what others can read': { hosts: worker(openFiles), plans: [`change ${UNIT}: mode 0644 to 0600`] },
  'leaves an adopted node as it is': { hosts: worker(openFiles, adopted) },
  'has nothing to do on a bare host': { hosts: newHost() },
});
