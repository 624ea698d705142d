import * as z from 'zod';
import { section } from '../../inventory/section.js';
import { toggle } from '../../inventory/values.js';
import { image } from './addons.js';

const schema = z.strictObject({
  image: image.optional().describe('By default, the newest release that suits the version of Kubernetes.'),
});

export type MetricsSettings = z.output<typeof schema>;

export const metricsSettings = section('addons.metrics', () =>
  toggle(schema, false).describe('metrics-server, for `kubectl top` and autoscaling.'),
);
