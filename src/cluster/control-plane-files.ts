// The files that the inventory gives the control planes: an audit policy, the Pod Security defaults and the user's own.
import { readFile, stat } from 'node:fs/promises';
import { stringify } from 'yaml';
import * as z from 'zod';
import type { FleetReader } from '../engine/context.js';
import type { Resource } from '../engine/task.js';
import { fileState } from '../facts/files.js';
import { InputError, inputError } from '../inventory/errors.js';
import type { Inventory } from '../inventory/model.js';
import { describeFileError, readTextFile } from '../inventory/text-file.js';
import { validateOrThrow } from '../inventory/validate.js';
import { parseYaml } from '../inventory/yaml-file.js';
import { packagePath } from '../package-root.js';
import { lazily } from '../resources/compose.js';
import { file } from '../resources/file.js';
import { collect } from './live.js';
import { controlPlaneFile, filesNamedBy } from './overlays/implied.js';
import { SECTION_OF } from './pod-programs.js';
import { auditOf, OWN_FILES, podSecurityOf, type PodSecurity } from './settings/api-server.js';
import { kubernetesSettings } from './settings/kubernetes.js';
import { certificatesIn } from './settings/mirrors.js';
import { KUBERNETES_PODS, type StaticPod } from './static-pods.js';

const LARGEST_FILE_BYTES = 1_000_000;

export interface ControlPlaneFile {
  readonly path: string;
  readonly resource: Resource;
}

const words = z.array(z.string()).optional();
const stages = z.array(z.enum(['RequestReceived', 'ResponseStarted', 'ResponseComplete', 'Panic'])).optional();
const omitManagedFields = z.boolean().optional();

/** The API server passes over a key that it does not know, so a misspelt one would widen its rule unnoticed. */
const auditPolicy = z.strictObject({
  apiVersion: z.literal('audit.k8s.io/v1'),
  kind: z.literal('Policy'),
  metadata: z.unknown().optional(),
  omitStages: stages,
  omitManagedFields,
  rules: z
    .array(
      z.strictObject({
        level: z.enum(['None', 'Metadata', 'Request', 'RequestResponse']),
        users: words,
        userGroups: words,
        verbs: words,
        namespaces: words,
        nonResourceURLs: words,
        resources: z
          .array(z.strictObject({ group: z.string().optional(), resources: words, resourceNames: words }))
          .optional(),
        omitStages: stages,
        omitManagedFields,
      }),
    )
    .min(1, 'the API server does not start with a policy that has no rule'),
});

async function readPolicy(path: string): Promise<string> {
  const text = await readTextFile(path);
  const yaml = parseYaml(text, path);
  if (yaml.duplicates.length > 0) throw new InputError(yaml.duplicates);
  validateOrThrow(auditPolicy, yaml);
  return text.replaceAll('\r\n', '\n');
}

function admissionConfig({ level, exempt }: PodSecurity): string {
  const configuration = {
    apiVersion: 'pod-security.admission.config.k8s.io/v1',
    kind: 'PodSecurityConfiguration',
    // Only a warning tells the author of a Deployment, as `enforce` refuses its pods later.
    defaults: { enforce: level, warn: level, audit: level },
    exemptions: { namespaces: [...new Set(['kube-system', ...exempt])] },
  };
  const plugins = [{ name: 'PodSecurity', configuration }];
  return stringify(
    { apiVersion: 'apiserver.config.k8s.io/v1', kind: 'AdmissionConfiguration', plugins },
    { version: '1.1' },
  );
}

async function readBytes(path: string): Promise<Buffer> {
  try {
    if ((await stat(path)).size > LARGEST_FILE_BYTES) throw new Error('the file is larger than the limit of 1 MB');
    return await readFile(path);
  } catch (error) {
    throw inputError({ file: path }, describeFileError(error));
  }
}

/** Throws an InputError for a bad file. */
export async function loadControlPlaneFiles({
  inventory,
}: Pick<FleetReader, 'inventory'>): Promise<ControlPlaneFile[]> {
  const settings = inventory.get(kubernetesSettings);
  const [audit, podSecurity] = [auditOf(settings), podSecurityOf(settings)];
  const one = (name: string, content: string | Buffer, secret = false): ControlPlaneFile => {
    const path = controlPlaneFile(name);
    return { path, resource: file({ path, content, mode: '0600', secret }) };
  };
  const policy = audit && (await readPolicy(audit.policy ?? packagePath('templates/audit-policy.yaml')));
  // Nothing tells what a file of the user's holds, and a webhook's kubeconfig is a usual one.
  const own = Object.entries(settings.files).map(async ([name, path]) => one(name, await readBytes(path), true));
  return [
    ...(policy ? [one(OWN_FILES.auditPolicy, policy)] : []),
    ...(podSecurity ? [one(OWN_FILES.admission, admissionConfig(podSecurity))] : []),
    ...(settings.oidc?.ca ? [one(OWN_FILES.issuerCa, certificatesIn(settings.oidc.ca).join(''))] : []),
    ...(await Promise.all(own)),
  ];
}

export const controlPlaneFiles: Resource = lazily(async ({ once }) =>
  (await once(loadControlPlaneFiles)).map(({ resource }) => resource),
);

/** Only those that the host has already, or only the others. */
export function controlPlaneFilesThat(state: 'exist' | 'are missing'): Resource {
  return lazily(({ once, read }) =>
    once(loadControlPlaneFiles).then((files) =>
      collect(files, async ({ path, resource }) =>
        !!(await read(fileState(path))) === (state === 'exist') ? [resource] : [],
      ),
    ),
  );
}

/** The user's files that a pod reads. One that no flag names can only be named by another file, of the API server's. */
export function usersFilesOf(inventory: Inventory, pod: StaticPod): string[] {
  const settings = inventory.get(kubernetesSettings);
  const namedBy = (one: StaticPod): string[] => filesNamedBy(settings, SECTION_OF[one].join('.'));
  const unnamed = Object.keys(settings.files).filter((name) => !KUBERNETES_PODS.flatMap(namedBy).includes(name));
  return [...namedBy(pod), ...(pod === 'kube-apiserver' ? unnamed : [])].map(controlPlaneFile);
}
