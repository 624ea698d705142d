import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';

declare module 'vitest' {
  interface ProvidedContext {
    scratch: string;
  }
}

/** A new folder, removed when the test run ends. */
export const scratchFolder = () => mkdtempSync(join(inject('scratch'), 'test-'));
