import * as z from 'zod';
import { section } from '../../inventory/section.js';
import { image } from '../addons/settings.js';

export const verifySettings = section('verify', () =>
  z.strictObject({ image: image.default('docker.io/library/busybox:1.37.0') }).prefault({}),
);
