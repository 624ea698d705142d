import * as z from 'zod';
import { section } from '../../inventory/section.js';
import { choice, overlay, version } from '../../inventory/values.js';

export const runtimeSettings = section(
  'runtime',
  () =>
    z
      .strictObject({
        cgroupDriver: choice(['systemd', 'cgroupfs']).optional(),
        dockerVersion: version.optional(),
        containerdVersion: version.optional(),
        containerd: overlay.default({}),
        docker: overlay.default({}),
      })
      .prefault({}),
  ({ containerd, docker }, _, findings) => {
    const message = 'set runtime.cgroupDriver instead, so that Docker, containerd and the kubelet agree';
    if (JSON.stringify(containerd).includes('"SystemdCgroup"')) findings.error(['containerd'], message);
    if (JSON.stringify(docker).includes('native.cgroupdriver')) findings.error(['docker', 'exec-opts'], message);
  },
);
