import * as z from 'zod';
import { section } from '../../inventory/section.js';
import { toggle } from '../../inventory/values.js';
import { image } from './addons.js';

const schema = z.strictObject({
  // The image that upstream's manifest of v1.1.1 names.
  image: image.default('registry.k8s.io/networking/kube-network-policies:v1.1.0'),
});

export type NetworkPolicySettings = z.output<typeof schema>;

export const networkPolicySettings = section('addons.networkPolicy', () => toggle(schema, true));
