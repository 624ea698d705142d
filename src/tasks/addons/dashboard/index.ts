import * as z from 'zod';
import { images, type Addon } from '../../../cluster/feature.js';
import { unlessInstalled } from '../../../cluster/objects/live.js';
import { renderManifests } from '../../../cluster/objects/parse.js';
import { atBaseline } from '../../../cluster/pod-security.js';
import { pageAnswers } from '../../../cluster/proof.js';
import { image, nodePort } from '../../../cluster/settings/addons.js';
import { section } from '../../../inventory/section.js';
import { toggle } from '../../../inventory/values.js';
import { loginSteps, loginUrl } from '../node-ports.js';

const schema = z.strictObject({
  nodePort: nodePort.default(31_000).describe('The HTTPS port on every node.'),
  image: image.default('docker.io/kubernetesui/dashboard:v2.7.0'),
  scraperImage: image.default('docker.io/kubernetesui/metrics-scraper:v1.0.8'),
});

export const dashboardSettings = section('addons.dashboard', () => toggle(schema, true));

export const dashboard: Addon<z.output<typeof schema>> = {
  name: 'dashboard',
  label: 'the Dashboard',
  section: dashboardSettings,
  skipReason: unlessInstalled(/kubernetesui\/dashboard|kubernetes-dashboard/),
  objects: (settings, { inventory }) => atBaseline(inventory, renderManifests('dashboard', settings)),
  proofs: ({ nodePort }, inventory) => [pageAnswers(loginUrl(nodePort, inventory))],
  nodePorts: ({ nodePort }) => [{ value: nodePort, path: ['nodePort'], by: 'the Dashboard' }],
  artifacts: ({ image, scraperImage }) => images(image, scraperImage),
  nextSteps: ({ nodePort }, inventory) => loginSteps('Dashboard', nodePort, inventory),
};
