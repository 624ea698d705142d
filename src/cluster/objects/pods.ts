// The pods that objects describe, at any depth, so that custom resources with a pod template count too.
import { parseImage } from '../../bundle/names.js';
import { isMapping, mapValues, valueAt, type Mapping } from '../../inventory/data.js';
import type { Taint } from '../../inventory/model.js';
import type { Manifest } from './object.js';

const CONTAINER_LIST = /^(init|ephemeral)?containers$/i;

interface Container {
  readonly image: string;
  readonly imagePullPolicy?: unknown;
}

export interface PodSpec {
  readonly containers: readonly Container[];
  readonly tolerations: readonly Mapping[];
  readonly nodeSelector: Mapping;
  readonly nodeName: unknown;
  /** Its required node affinity: a node must meet all the expressions of any one term. */
  readonly terms: readonly (readonly Mapping[])[];
}

const isContainer = (item: unknown): item is Container & Mapping =>
  isMapping(item) && typeof item['image'] === 'string' && item['image'] !== '';

const REQUIRED_TERMS = ['nodeAffinity', 'requiredDuringSchedulingIgnoredDuringExecution', 'nodeSelectorTerms'];
const mappingsIn = (list: unknown): Mapping[] => (Array.isArray(list) ? list.filter(isMapping) : []);

export function podsIn(data: unknown): PodSpec[] {
  if (Array.isArray(data)) return data.flatMap(podsIn);
  if (!isMapping(data)) return [];
  const containers = Object.entries(data).flatMap(([key, list]) =>
    CONTAINER_LIST.test(key) && Array.isArray(list) ? list.filter(isContainer) : [],
  );
  const { tolerations, nodeSelector, nodeName } = data;
  const own = {
    containers,
    tolerations: mappingsIn(tolerations),
    nodeSelector: isMapping(nodeSelector) ? nodeSelector : {},
    nodeName,
    terms: mappingsIn(valueAt(data['affinity'], REQUIRED_TERMS)).map((term) => mappingsIn(term['matchExpressions'])),
  };
  return [...(containers.length > 0 ? [own] : []), ...Object.values(data).flatMap(podsIn)];
}

/** A policy may have a pattern in an image's place, and Istio's webhook replaces `auto`. */
const isImageName = (text: string): boolean => text !== 'auto' && /^\w[\w.:/@-]*$/.test(text);

/** Those that a Linux node could pull. */
export function imagesOf(pods: readonly PodSpec[]): string[] {
  const onLinux = pods.filter(({ nodeSelector }) => nodeSelector['kubernetes.io/os'] !== 'windows');
  return [...new Set(onLinux.flatMap(({ containers }) => containers.map(({ image }) => image)))].filter(isImageName);
}

export interface NodeTraits {
  readonly taints: readonly Taint[];
  /** Only those that never change. A node may get any other label later. */
  readonly labels: Readonly<Record<string, string | undefined>>;
}

export function mayRunOn(pod: PodSpec, { taints, labels }: NodeTraits): boolean {
  const { tolerations, nodeSelector, nodeName, terms } = pod;
  const tolerates = (taint: Taint): boolean =>
    tolerations.some(({ key, effect }) => (!key || key === taint.key) && (!effect || effect === taint.effect));
  // A pod that names its node passes no scheduler.
  const admitted = nodeName || taints.every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(taint));
  const mayMeet = ({ key, operator, values }: Mapping): boolean => {
    const label = labels[String(key)];
    if (label === undefined || !Array.isArray(values)) return true;
    return operator === 'In' ? values.includes(label) : operator !== 'NotIn' || !values.includes(label);
  };
  if (terms.length > 0 && !terms.some((term) => term.every(mayMeet))) return false;
  return !!admitted && Object.entries(nodeSelector).every(([key, value]) => (labels[key] ?? value) === value);
}

/** Whether the kubelet asks the registry at each start, even with the image at hand. */
export function alwaysPulls({ image, imagePullPolicy }: Container): boolean {
  return imagePullPolicy ? imagePullPolicy === 'Always' : parseImage(image).tag === 'latest';
}

/** The same objects, whose containers start from the node's copy of each image for which `isLocal` holds. */
export function withoutPulls(objects: readonly Manifest[], isLocal: (image: string) => boolean): Manifest[] {
  const convert = (data: unknown, key = ''): unknown => {
    if (Array.isArray(data)) return data.map((item) => convert(item, key));
    if (!isMapping(data)) return data;
    const pulls = CONTAINER_LIST.test(key) && isContainer(data) && alwaysPulls(data) && isLocal(data.image);
    return { ...mapValues(data, convert), ...(pulls && { imagePullPolicy: 'IfNotPresent' }) };
  };
  return convert(objects) as Manifest[];
}
