import { dateOf, nodeCertificates, standing, type Certificate } from '../../cluster/certificates.js';
import { causesOn, provisionCommand, type Finding, type HostExamination } from '../../cluster/diagnosis.js';
import { clockMs } from '../../facts/system.js';
import { isNode } from '../../inventory/model.js';

const CA_ROTATION = 'https://kubernetes.io/docs/tasks/tls/manual-rotation-of-ca-certificates/';

function named([first, ...others]: readonly Certificate[]): string {
  const noun = first?.kind === 'authority' ? 'CA' : 'certificate';
  return `the ${noun} ${first?.name}${others.length > 0 ? ` and ${others.length} more` : ''}`;
}

/** They are judged by the host's own clock, as its programs do. */
export const certificates: HostExamination = {
  subject: 'the certificates',
  on: isNode,
  async examine({ host, read, inventory }) {
    const [all, time] = await Promise.all([read(nodeCertificates), read(clockMs)]);
    const now = new Date(time);
    const about = { area: 'certificate', host: host.name, follows: causesOn(host.name, 'clock') } as const;
    const renew = {
      advice: host.roles.includes('control-plane')
        ? 'Renew them. That restarts the control plane on this host, and works while the API is down.'
        : 'Renew it. That restarts the kubelet.',
      command: provisionCommand(inventory, 'certs', '--renew', '--limit', host.name, '--allow', 'restart'),
    };
    const rotate = { advice: `A CA cannot be renewed. Replace it as ${CA_ROTATION} describes.` };

    const due = [true, false].flatMap((isCa): Finding[] => {
      const own = all.filter(({ kind }) => (kind === 'authority') === isCa).sort((a, b) => +a.expires - +b.expires);
      const expired = own.filter((one) => standing(one, now) === 'expired');
      const warning = expired.length === 0;
      const group = warning ? own.filter((one) => standing(one, now) === 'expiring') : expired;
      if (!group[0]) return [];
      const summary = `${named(group)} ${warning ? 'will expire' : 'expired'} on ${dateOf(group[0])}`;
      const evidence = group.slice(0, 4).map(({ path, expires }) => `${path} is valid until ${expires.toISOString()}`);
      return [{ ...about, summary, evidence, ...(isCa ? rotate : renew), warning }];
    });

    const early = all.filter(({ starts }) => starts > now);
    if (early.length === 0) return due;
    const evidence = early.slice(0, 4).map(({ path, starts }) => `${path} is valid from ${starts.toISOString()}`);
    const advice = `The host's clock reads ${now.toISOString()}. If that is right, they were made while a clock was ahead. ${renew.advice}`;
    return [{ ...about, ...renew, summary: `it is too early for ${named(early)}`, evidence, advice }, ...due];
  },
};
