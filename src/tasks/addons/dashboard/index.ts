import * as z from 'zod';
import { section } from '../../../inventory/section.js';
import { toggle } from '../../../inventory/values.js';
import { addonFeature, images } from '../addon.js';
import { unlessInstalled } from '../foreign-copy.js';
import { loginSteps, loginUrl } from '../login/next-steps.js';
import { renderManifests } from '../objects/parse.js';
import { pageAnswers } from '../proof.js';
import { image, nodePort } from '../settings.js';

const schema = z.strictObject({
  nodePort: nodePort.default(31_000).describe('The HTTPS port on every node.'),
  image: image.default('docker.io/kubernetesui/dashboard:v2.7.0'),
  scraperImage: image.default('docker.io/kubernetesui/metrics-scraper:v1.0.8'),
});

export const dashboardSettings = section('addons.dashboard', () => toggle(schema, true));

export const dashboard = addonFeature({
  name: 'dashboard',
  label: 'the Dashboard',
  section: dashboardSettings,
  standsAside: unlessInstalled(/kubernetesui\/dashboard|kubernetes-dashboard/),
  objects: (settings) => renderManifests('dashboard', settings),
  proofs: ({ nodePort }, inventory) => [pageAnswers(loginUrl(nodePort, inventory))],
  artifacts: ({ image, scraperImage }) => images(image, scraperImage),
  nextSteps: ({ nodePort }, inventory) => loginSteps('Dashboard', nodePort, inventory),
});
