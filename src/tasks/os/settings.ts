import * as z from 'zod';
import { section } from '../../inventory/section.js';
import { choice, flag } from '../../inventory/values.js';

export const osSettings = section('os', () =>
  z
    .strictObject({
      update: flag.default(false),
      selinux: choice(['permissive', 'disabled', 'enforcing', 'keep']).default('permissive'),
      firewall: choice(['managed', 'unmanaged']).default('managed'),
      cgroups: choice(['keep', 'v2']).default('keep'),
      timeSync: flag.default(true),
    })
    .prefault({}),
);
