// The tasks that reload firewalld, on two bare hosts with real firewalld.
import { beforeAll, expect, test } from 'vitest';
import { inventoryFor, succeeds, useHosts } from './support/index.js';

const hosts = useHosts('fwd', 2);
let inventory: string;
const only = (command: string, ...flags: string[]) =>
  succeeds(command, inventory, '--tags', 'firewall', '--skip-tags', 'preflight', ...flags);

/** Everything but provision's own rules. */
const OWNERS_RULES = `{
  for zone in public work; do firewall-cmd --zone $zone --list-all; done
  firewall-cmd --info-policy allow-host-ipv6; firewall-cmd --ipset friends --get-entries; firewall-cmd --direct --get-all-rules
} | grep -v provision- | sed 's, *6443/tcp *, ,; s/ *$//'`;
let before: string;

beforeAll(async () => {
  inventory = await inventoryFor(hosts, { db2: undefined });
  const [running, stopped] = hosts;
  await Promise.all([
    running.sh(`
      firewall-cmd -q --permanent --new-ipset friends --type hash:ip
      firewall-cmd -q --permanent --remove-service ssh
      firewall-cmd -q --reload
      for rule in service=ssh port=7001/tcp masquerade forward-port=port=81:proto=tcp:toport=82; do firewall-cmd -q --add-$rule; done
      firewall-cmd -q --add-rich-rule 'rule family=ipv4 source address=198.51.100.7 log prefix="two words" drop'
      firewall-cmd -q --remove-service dhcpv6-client
      firewall-cmd -q --zone work --add-source 198.51.100.0/25
      firewall-cmd -q --policy allow-host-ipv6 --add-port 7002/udp
      firewall-cmd -q --ipset friends --add-entry 198.51.100.9
      firewall-cmd -q --direct --add-rule ipv4 filter INPUT 0 -p tcp --dport 7003 -j ACCEPT`),
    stopped.sh(`systemctl stop firewalld
      firewall-offline-cmd -q --zone work --add-source ${running.address}
      firewall-offline-cmd -q --zone internal --add-source 10.0.0.0/8`),
  ]);
  before = await running.sh(OWNERS_RULES);
  await only('up');
  await only('plan', '--exit-code');
});

test('running rules outlast the reload, the one that admits SSH among them, and are not saved', async () => {
  expect(await hosts[0].sh(OWNERS_RULES)).toBe(before);
  expect(await hosts[0].sh('firewall-cmd --ipset provision-nodes --get-entries')).toContain(hosts[1].address);
  expect(await hosts[0].sh('cat /etc/firewalld/zones/*.xml')).not.toMatch(/ssh|7001/);
});

test("they also outlast the reload that Docker's first start makes", async () => {
  const tags = 'repositories,packages,containerd,docker';
  await succeeds('up', inventory, '--tags', tags, '--skip-tags', 'preflight', '--limit', hosts[0].name);
  expect(await hosts[0].sh('firewall-cmd --get-zone-of-interface docker0')).toBe('docker');
  expect(await hosts[0].sh(OWNERS_RULES)).toBe(before);
});

test('a stopped firewalld stays stopped, and starts with all the rules', async () => {
  expect((await hosts[1].run('systemctl is-active firewalld')).stdout.trim()).toBe('inactive');
  await hosts[1].sh('systemctl start firewalld');
  expect(await hosts[1].sh('firewall-cmd --zone work --list-rich-rules')).toContain('port="8472"');
  expect(await hosts[1].sh('firewall-cmd --zone 00-provision --list-sources')).toContain('10.244.0.0/16');
  await only('plan', '--exit-code');
});
