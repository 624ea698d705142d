import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export interface Relay {
  readonly port: number;
  readonly close: () => void;
}

/**
 * A stand-in for a long link, as the lab's kernel may lack netem: a relay to a host's sshd that holds all data for half
 * the round trip each way, and a new connection for a whole one. TCP's slow start is not imitated.
 */
export async function slowLink(address: string, roundTripMs: number): Promise<Relay> {
  const later = (action: () => unknown): void => void setTimeout(action, roundTripMs / 2);
  const forward = (from: Socket, to: Socket): void => {
    from.on('data', (data) => later(() => to.write(data)));
    from.on('close', () => later(() => to.end()));
    from.on('error', () => undefined);
  };
  const server = createServer({ noDelay: true, pauseOnConnect: true }, (client) => {
    setTimeout(() => {
      const host = connect({ host: address, port: 22, noDelay: true });
      forward(host, client);
      forward(client.resume(), host);
    }, roundTripMs);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: (server.address() as AddressInfo).port, close: () => server.close() };
}
