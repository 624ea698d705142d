/** Where the demo gets its hosts. */
export interface Stage {
  /** What it is about to do to this machine. */
  introduction: string;
  /** Starts three hosts, and returns the path of their inventory from the checkout. */
  start(): Promise<string>;
  /** Runs a command on this terminal, where it can reach the hosts, and returns its exit code. */
  run(command: string[]): Promise<number>;
  lookAround(inventory: string): string;
  tearDown: string;
}
