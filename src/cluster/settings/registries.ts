import * as z from 'zod';
import type { Secret } from '../../inventory/secret.js';
import { section } from '../../inventory/section.js';
import { checkedText } from '../../inventory/values.js';
import { registryName } from './mirrors.js';

export interface Login {
  readonly username: string;
  readonly password: Secret;
}

const username = checkedText((value) => !/^[^:\p{Cc}]+$/u.test(value) && 'expected a name without a colon');

export const registrySettings = section<Readonly<Record<string, Login>>>('registries', ({ secret }) =>
  z
    .record(registryName, z.strictObject({ username, password: secret }))
    .default({})
    .describe("Logins by registry, for every pod's image, for Db2's and for Helm's charts."),
);
