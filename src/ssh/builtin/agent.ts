import ssh2, { type BaseAgent, type ParsedKey } from 'ssh2';

/** The keys of an ssh-agent, each behind an agent of its own, so that the login chooses their order. */
export async function agentKeys(socket: string | undefined): Promise<{ blob: Buffer; agent: BaseAgent }[]> {
  if (!socket) return [];
  const keys = await new Promise<ParsedKey[]>((resolve) =>
    // A stale SSH_AUTH_SOCK is as good as no agent.
    new ssh2.OpenSSHAgent(socket).getIdentities((_, found) => resolve((found ?? []) as ParsedKey[])),
  );
  return keys.map((key) => {
    const agent = new ssh2.OpenSSHAgent(socket);
    agent.getIdentities = (done) => done(undefined, [key]);
    return { blob: key.getPublicSSH(), agent };
  });
}
