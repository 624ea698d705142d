#!/usr/bin/env node
// OpenSSH runs this for each secret that it needs. It passes the question to provision, and prints the answer.
import { connect } from 'node:net';

const { PROVISION_ASKPASS_SOCKET, PROVISION_ASKPASS_JUMP, SSH_ASKPASS_PROMPT } = process.env;
const kind = SSH_ASKPASS_PROMPT === 'none' ? 'notice' : PROVISION_ASKPASS_JUMP ? 'jump' : 'host';

connect(PROVISION_ASKPASS_SOCKET).end(`${kind} ${process.argv[2]}`).pipe(process.stdout);
