// The floor of a run with nothing to change: one login and one command a host.
// It is plain JavaScript, so that no compiler's start counts against it. Usage: probe.js KEY SCRIPT ADDRESS...
import { readFileSync } from 'node:fs';
import ssh2 from 'ssh2';

const [key, script, ...addresses] = process.argv.slice(2);

for (const host of addresses) {
  const client = new ssh2.Client();
  client.on('ready', () =>
    client.exec('sudo bash -s', (error, channel) => {
      if (error) throw error;
      channel.stderr.pipe(process.stderr, { end: false });
      channel.pipe(process.stdout, { end: false });
      channel.on('close', () => client.end()).end(readFileSync(script));
    }),
  );
  client.connect({ host, username: 'lab', privateKey: readFileSync(key) }).setNoDelay(true);
}
