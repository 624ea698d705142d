import { adopted, controlPlane, decisionsOf, newHost, worker } from './table.js';

const daysLeft = (days) => ({ certificates: Object.entries(days).map(([name, daysLeft]) => ({ name, daysLeft })) });

const CA_KEY = { files: { '/etc/kubernetes/pki/ca.key': '' } };
const RESTART = 'and restart kube-apiserver, kube-controller-manager, kube-scheduler';
const OFF = { kubernetes: { renewCertificates: false } };
const signing = (days, more = {}) => ({ ...CA_KEY, ...daysLeft(days), ...more });

decisionsOf('certificate-expiry', {
  'is silent with 30 days left': { hosts: controlPlane(daysLeft({ apiserver: 30 })) },
  'warns with 29 days left': {
    hosts: controlPlane(daysLeft({ apiserver: 29 })),
    warns: [/apiserver expires in 29 days.*certs --renew/],
  },
  'warns of a CA': { hosts: controlPlane(daysLeft({ ca: 10 })), warns: ['the CA ca expires in 10 days'] },
  "warns of a worker's expired certificate": { hosts: worker(daysLeft({ kubelet: -2 })), warns: ['kubelet expired'] },
  'only warns while the API answers': {
    hosts: controlPlane(daysLeft({ apiserver: -2 })),
    warns: ['apiserver expired'],
  },
  'refuses to wait for an API that it keeps down': {
    hosts: controlPlane({ ...daysLeft({ apiserver: -2 }), apiDown: true }),
    refuses: /no API server answers.*certs --renew/,
  },
  'leaves what the run renews to that step': { hosts: controlPlane(signing({ apiserver: -2 }, { apiDown: true })) },
  'warns where renewal is switched off': {
    hosts: controlPlane(signing({ apiserver: 29 })),
    inventory: OFF,
    warns: ['apiserver expires in 29 days'],
  },
  'does not blame good certificates for an API that is down': { hosts: controlPlane({ apiDown: true }) },
});

decisionsOf('renew-certificates', {
  "renews all but the CAs and the kubelet's": {
    hosts: controlPlane({ ...CA_KEY, ...daysLeft({ ca: 300, kubelet: 300, apiserver: 300, 'admin.conf': 300 }) }),
    plans: [`renew 2 certificates, ${RESTART}`],
    risks: ['restart'],
  },
  'needs no API server': {
    hosts: controlPlane({ ...CA_KEY, ...daysLeft({ apiserver: -2 }), apiDown: true }),
    plans: [/^renew /],
    risks: ['restart'],
  },
  "refuses without the CA's key": { hosts: controlPlane(), refuses: 'no /etc/kubernetes/pki/ca.key' },
  'refuses an expired CA': {
    hosts: controlPlane({ ...CA_KEY, ...daysLeft({ ca: -2 }) }),
    refuses: 'the CA ca expired',
  },
  'is skipped on a host that has not joined': { hosts: newHost(), skips: 'no control plane yet' },
});

decisionsOf('renew-kubelet-certificate', {
  'leaves it to a kubelet that has time': { hosts: worker(daysLeft({ kubelet: 100 })) },
  'renews what the kubelet has failed to': {
    hosts: worker(daysLeft({ kubelet: 5 })),
    plans: [/^renew the kubelet's certificate/],
    risks: ['restart'],
  },
});

const RENEWS = { plans: [/^renew \d+ certificates, and restart kube-apiserver/], risks: ['restart'] };
const withPlane = (days) => ({ ...worker(daysLeft(days)), ...controlPlane(CA_KEY) });

decisionsOf('due-certificates', {
  'waits with 90 days left': { hosts: controlPlane(signing({ apiserver: 90 })) },
  'renews with 89 days left': { hosts: controlPlane(signing({ 'admin.conf': 89 })), ...RENEWS },
  'waits for the last third of a short life': {
    hosts: controlPlane(signing({ apiserver: 10 })),
    inventory: { kubernetes: { kubeadm: { certificateValidityPeriod: '719h60m' } } },
  },
  'renews in that last third': {
    hosts: controlPlane(signing({ apiserver: 9 })),
    inventory: { kubernetes: { kubeadm: { certificateValidityPeriod: '719h60m' } } },
    ...RENEWS,
  },
  'does nothing where it is switched off': { hosts: controlPlane(signing({ apiserver: 5 })), inventory: OFF },
  'does nothing in an adopted cluster': { hosts: controlPlane(signing({ apiserver: 5 }), adopted) },
  'renews in an adopted cluster that asks for it': {
    hosts: controlPlane(signing({ apiserver: 5 }), adopted),
    inventory: { kubernetes: { renewCertificates: true } },
    ...RENEWS,
  },
  "restarts nothing for one whose CA's key is elsewhere": { hosts: controlPlane(signing({ 'etcd-peer': 5 })) },
  'restarts nothing for one that outlasts its CA': { hosts: controlPlane(signing({ apiserver: 20, ca: 10 })) },
  "renews a worker's that its kubelet has failed to": {
    hosts: withPlane({ kubelet: 5 }),
    on: 'node1',
    plans: [/^renew the kubelet's/],
    risks: ['restart'],
  },
  'leaves expired ones to the first step': { hosts: controlPlane(signing({ apiserver: -2, 'admin.conf': 5 })) },
});

decisionsOf('expired-certificates', {
  'leaves those that still work for later': { hosts: controlPlane(signing({ apiserver: 5 })) },
  "renews the kubelet's first, and needs no API": {
    hosts: controlPlane(signing({ apiserver: -2, kubelet: -2 }, { apiDown: true })),
    plans: [/^renew the kubelet's/, ...RENEWS.plans],
    risks: ['restart'],
  },
});

const TIMER = 'provision-certificates.timer';
const INSTALLS = [/certificates.sh/, /certificates.service/, /certificates.timer/, `enable ${TIMER}`, `start ${TIMER}`];

decisionsOf('certificate-timer', {
  'comes to a cluster that the first release built': {
    hosts: controlPlane(),
    plans: INSTALLS,
    diff: ['certificateValidityPeriod: 31536000s', '< 7776000)) || due=false', 'OnUnitInactiveSec=600'],
  },
  'looks more often at short-lived certificates': {
    hosts: newHost(),
    inventory: { kubernetes: { kubeadm: { certificateValidityPeriod: '15m' } } },
    plans: INSTALLS,
    diff: ['certificateValidityPeriod: 900s', '< 300)) || due=false', 'OnUnitInactiveSec=30'],
  },
  'does not come to an adopted cluster': { hosts: controlPlane({}, adopted), skips: 'kubernetes.renewCertificates' },
  'goes when it is switched off': {
    hosts: controlPlane({ units: { [TIMER]: 'running' }, files: { '/etc/provision/certificates.sh': '' } }),
    inventory: OFF,
    plans: [`disable ${TIMER}`, `stop ${TIMER}`, /^remove .*certificates.sh/],
  },
  'then has nothing to do': { hosts: controlPlane(), inventory: OFF },
});
