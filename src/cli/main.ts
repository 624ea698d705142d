import { dispatch } from './dispatch.js';
import { commands } from './program.js';
import { Terminal } from './terminal.js';

const terminal = new Terminal(process);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => terminal.interrupt());
const code = await dispatch(commands, process.argv.slice(2), terminal);
// Connection attempts that Ctrl-C cut short would otherwise keep the process alive until they time out.
process.exit(await terminal.finish(code));
