export const EXIT = { done: 0, failed: 1, usage: 2, drift: 3, interrupted: 130 } as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export const OUTCOME_CODES = {
  done: EXIT.done,
  failed: EXIT.failed,
  declined: EXIT.usage,
  interrupted: EXIT.interrupted,
} as const;
