import { readFileSync } from 'node:fs';
import { debianFiles } from '../../../lab/build/debian.js';
import { eventually } from '../../../lab/eventually.js';
import { certificateFor, publishName } from '../../../lab/publish.js';
import type { LabHost } from './hosts.js';

/** Runs Debian's registry on a host, with a login. Returns its `name:port`. */
export async function startRegistry(host: LabHost, username: string, password: string) {
  const name = `registry.${host.name}.example.com`;
  await publishName(name, host.address);
  await host.write('/opt/registry/tls.pem', readFileSync(await certificateFor(name)));
  await host.write(
    '/opt/registry/serve',
    readFileSync(`${await debianFiles(['docker-registry'])}/usr/bin/docker-registry`),
    '755',
  );
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: '/opt/registry/data' } },
    http: { addr: ':5000', tls: { certificate: '/opt/registry/tls.pem', key: '/opt/registry/tls.pem' } },
    auth: { htpasswd: { realm: 'lab', path: '/opt/registry/users' } },
  };
  await host.write('/opt/registry/config.yml', JSON.stringify(config));
  await host.sh(
    `echo "${username}:$(perl -e 'print crypt(<STDIN>, q($2b$04$labsaltlabsaltlabsalt.))')" >/opt/registry/users
    firewall-cmd --add-port 5000/tcp
    systemd-run --unit registry /opt/registry/serve serve /opt/registry/config.yml`,
    { input: password },
  );
  await eventually(() => host.sh(`curl -s https://${name}:5000/v2/`));
  return `${name}:5000`;
}
