import * as z from 'zod';
import { section } from '../../../inventory/section.js';
import { toggle } from '../../../inventory/values.js';
import { addonFeature, images, ownedBy } from '../addon.js';
import { checkUnique } from '../claims.js';
import { dashboardSettings } from '../dashboard/index.js';
import { unlessInstalled } from '../foreign-copy.js';
import { loginSteps, loginUrl } from '../login/next-steps.js';
import { clusterView } from '../objects/live.js';
import { renderManifests } from '../objects/parse.js';
import { pageAnswers } from '../proof.js';
import { image, nodePort } from '../settings.js';
import { selfSignedCertificate } from './certificate.js';

const schema = z.strictObject({
  nodePort: nodePort.default(31_001).describe('The HTTPS port on every node.'),
  image: image.default('ghcr.io/headlamp-k8s/headlamp:v0.45.0'),
});

export const headlampSettings = section(
  'addons.headlamp',
  () => toggle(schema, false).describe('Headlamp, the maintained web UI.'),
  (settings, inventory, findings) => {
    const dashboard = inventory.get(dashboardSettings);
    if (!settings || !dashboard) return;
    const claim = { value: settings.nodePort, path: ['nodePort'], by: 'Headlamp' };
    checkUnique([claim], [{ value: dashboard.nodePort, by: 'the Dashboard' }], findings);
  },
);

export const headlamp = addonFeature({
  name: 'headlamp',
  label: 'Headlamp',
  section: headlampSettings,
  standsAside: unlessInstalled(/\/headlamp[:@]/),
  async objects(settings, survey) {
    const hasCertificate = ownedBy('headlamp', await clusterView(survey)).some(({ kind }) => kind === 'Secret');
    const certificate = hasCertificate ? {} : await selfSignedCertificate(survey.inventory);
    return renderManifests('headlamp', { ...settings, certificate });
  },
  proofs: ({ nodePort }, inventory) => [pageAnswers(loginUrl(nodePort, inventory))],
  artifacts: ({ image }) => images(image),
  nextSteps: ({ nodePort }, inventory) => loginSteps('Headlamp', nodePort, inventory),
});
