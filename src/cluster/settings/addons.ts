import * as z from 'zod';
import { section } from '../../inventory/section.js';
import { checkedText, integer } from '../../inventory/values.js';

/** Seconds that a rollout may go without one more pod becoming ready. */
export const rolloutTimeout = section('addons.timeout', () => integer(1, 86_400).default(600));

export const nodePort = integer(30_000, 32_767);

export const image: z.ZodType<string> = checkedText(
  (value) =>
    !/^[a-z0-9][\w.-]*(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$/.test(value) &&
    `"${value}" is not an image name such as registry.example.com/team/app:1.0`,
);

export const namespaceName: z.ZodType<string> = checkedText(
  (value) =>
    !/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(value) &&
    `"${value}" is not the name of a namespace, which has lower-case letters, digits and dashes`,
);

export const verifySettings = section('verify', () =>
  z.strictObject({ image: image.default('docker.io/library/busybox:1.37.0') }).prefault({}),
);
