// The choices that make a cluster ready for a team. They are in the list of add-ons, and all start unticked.
import type * as z from 'zod';
import { namespaceName } from '../../cluster/settings/addons.js';
import { issuer } from '../../cluster/settings/api-server.js';
import { registryName } from '../../cluster/settings/mirrors.js';
import { valueAt, type Mapping } from '../../inventory/data.js';
import { resolvePath } from '../../inventory/text-file.js';
import { checkedText, nonEmptyText } from '../../inventory/values.js';
import { warningLine } from '../../report/problems.js';
import { exactVersion, isOci, isPodNetwork, releaseName, repository } from '../../tasks/addons/helm/settings.js';
import type { Dialog } from './dialog.js';
import type { TeamChoices } from './draft.js';

export const TEAM_DESCRIPTIONS = {
  audit: 'An audit log on each control plane',
  'pod-security': 'Pod Security: no privileged pods outside kube-system',
  hardening: 'CIS hardening, which includes the two above',
  oidc: 'Logins through your OpenID Connect issuer',
  helm: 'A Helm chart of yours',
  registry: 'A login for your image registry',
};

async function chooseOidc(dialog: Dialog): Promise<Mapping> {
  return {
    issuer: await dialog.text("The issuer's URL:", issuer),
    clientId: await dialog.text('The client id that it knows the cluster by:', nonEmptyText, 'kubernetes'),
    groupsClaim: await dialog.text("The claim with a user's groups:", nonEmptyText, 'groups'),
  };
}

const faultIn = (schema: z.ZodType, value: string): string | undefined =>
  schema.safeParse(value).error?.issues[0]?.message;

/** The keys of `addons` for one release. */
async function chooseRelease(dialog: Dialog): Promise<Mapping> {
  const name = await dialog.text(
    'A name for the release, and for its namespace:',
    checkedText((value) => faultIn(namespaceName, value) ?? faultIn(releaseName, value)),
  );
  const repo = await dialog.text(
    "The URL of the chart's repository, or nothing for a folder or oci://:",
    checkedText((value) => value !== '' && faultIn(repository, value)),
  );
  const chart = await dialog.text(
    repo ? "The chart's name:" : "The chart's folder, or its oci:// address:",
    nonEmptyText,
  );
  const isLocal = !repo && !isOci(chart);
  const version = isLocal || chart.includes('@sha256:') ? undefined : await dialog.text('Its version:', exactVersion);
  const helm = [
    { name, namespace: name, chart: isLocal ? resolvePath('.', chart) : chart, repo: repo || undefined, version },
  ];
  if (!isPodNetwork(chart)) return { helm };
  dialog.say(warningLine('That chart is a pod network, so Flannel is off. Put its ports in kubernetes.networkPorts.'));
  return { helm, flannel: false };
}

/** A tick keeps what `imported` says of the same feature, such as a stricter level. */
export async function chooseForTeam(
  dialog: Dialog,
  chosen: readonly string[],
  imported?: Mapping,
): Promise<TeamChoices> {
  const when = (name: string, key: string, value: unknown): unknown =>
    chosen.includes(name) ? valueAt(imported, key.split('.')) || value : undefined;
  return {
    kubernetes: {
      hardening: when('hardening', 'kubernetes.hardening', 'cis'),
      audit: when('audit', 'kubernetes.audit', true),
      podSecurity: when('pod-security', 'kubernetes.podSecurity', 'baseline'),
      oidc: chosen.includes('oidc') ? await chooseOidc(dialog) : undefined,
    },
    addons: {
      storage: when('storage', 'addons.storage', true),
      metrics: when('metrics', 'addons.metrics', true),
      ingress: when('ingress', 'addons.ingress', true),
      ...(chosen.includes('helm') && (await chooseRelease(dialog))),
    },
    registry: chosen.includes('registry')
      ? {
          name: await dialog.text('The registry:', registryName),
          username: await dialog.text('The user name there:', nonEmptyText),
        }
      : undefined,
  };
}
