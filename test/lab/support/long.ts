import { test } from 'vitest';

/** A test that costs more than CI has room for. The tests after it must pass both with and without it. */
export const longTest = test.runIf(process.env.PROVISION_LONG);
