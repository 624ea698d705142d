import { parse } from './parse.js';
import { commands } from './program.js';

const request = parse(commands, process.argv.slice(2));
if (request.kind === 'help') {
  // A reader that has left, as `head` does, is no error.
  process.stdout.on('error', () => undefined).write(`${request.text}\n`);
} else {
  // Nothing else is loaded until here, so that `--help` is quick.
  const { execute } = await import('./execute.js');
  // Connection attempts that Ctrl-C cut short would otherwise keep the process alive until they time out.
  process.exit(await execute(request, process));
}
