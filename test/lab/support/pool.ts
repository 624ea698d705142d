import { ForksPoolWorker, type PoolRunnerInitializer } from 'vitest/node';
import { inNetwork } from '../../../lab/lab.js';

/** A test worker inside the lab's network: tests reach hosts directly, and can reach nothing else. */
class LabWorker extends ForksPoolWorker {
  override readonly name = 'lab';

  override start() {
    const node = process.execPath;
    const [enter, ...args] = inNetwork();
    this.execArgv = [...args, node, ...this.execArgv];
    this.env = { ...this.env, PROVISION_LAB_OUTSIDE: String(process.pid) };
    // Vitest has no setting for the program that it forks. It forks before its first await.
    process.execPath = enter!;
    try {
      return super.start();
    } finally {
      process.execPath = node;
    }
  }
}

export const labPool: PoolRunnerInitializer = { name: 'lab', createPoolWorker: (options) => new LabWorker(options) };
