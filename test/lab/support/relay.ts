import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export interface Relay {
  readonly port: number;
  /** The bytes that have gone to the host since the last `reset`. */
  sent(): number;
  /** Passes nothing more to the host once so many bytes have gone, so that a test can act in the middle of a transfer. */
  stallAfter(bytes: number): Promise<void>;
  /** Drops every connection, and counts from zero. */
  reset(): void;
  close(): void;
}

/** A port on the loopback that leads to a host's. */
export async function relayTo(address: string, port: number): Promise<Relay> {
  const sockets = new Set<Socket>();
  let sent = 0;
  let stall: { bytes: number; reached: () => void } | undefined;
  const server = createServer({ noDelay: true }, (client) => {
    const host = connect({ host: address, port, noDelay: true });
    for (const socket of [client, host]) {
      sockets.add(socket);
      socket.on('error', () => undefined).on('close', () => [client, host].forEach((one) => one.destroy()));
    }
    host.pipe(client).pipe(host);
    client.on('data', (chunk) => {
      sent += chunk.length;
      if (!stall || sent < stall.bytes) return;
      client.unpipe(host);
      stall.reached();
    });
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const reset = () => {
    for (const socket of sockets) socket.destroy();
    sockets.clear();
    [sent, stall] = [0, undefined];
  };
  return {
    port: (server.address() as AddressInfo).port,
    sent: () => sent,
    stallAfter: (bytes) => new Promise((reached) => (stall = { bytes, reached })),
    reset,
    close() {
      reset();
      server.close();
    },
  };
}
