// Prints how hosts differ from a playbook, as Prometheus metrics for node_exporter's textfile collector.
//
//   node examples/drift-report.js inventory.yml examples/baseline.yml
import { loadInventory, run } from 'provision';

const [inventoryFile, playbookFile] = process.argv.slice(2);

const { ok, hosts } = await run(await loadInventory(inventoryFile), playbookFile, {
  check: true,
  onEvent(event) {
    if (event.type === 'step' && event.error) console.error(`${event.host}: ${event.error.message}`);
  },
});

for (const [host, { changed, failed }] of Object.entries(hosts)) {
  console.log(`provision_drifted_tasks{host="${host}"} ${changed}`);
  console.log(`provision_failed_checks{host="${host}"} ${failed}`);
}
process.exitCode = ok ? 0 : 1;
