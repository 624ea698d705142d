import { Command, InvalidArgumentError } from 'commander';
import { refresh } from './catalog.js';
import { add, down, run, runHere, ssh, up, upVm } from './commands.js';
import { findHost, listHosts, removeHosts } from './host/hosts.js';
import { type Os, parseOs } from './host/os-release.js';
import { startLab } from './lab.js';
import { MAX_HOSTS } from './network.js';
import { say } from './shell.js';
import { stopHypervisor } from './vm/hypervisor.js';
import { besideVm, vmCommand } from './vm/vm.js';

function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_HOSTS) return Number(text);
  throw new InvalidArgumentError(`Give a number from 1 to ${MAX_HOSTS}.`);
}

const OS_OPTION = ['--os <id:version>', 'their OS, such as debian:13, ubuntu:26.04, rocky:9.5 or centos:10'] as const;

const lab = new Command('npm run lab --')
  .description('Test hosts in namespaces of this machine, on a network with no route out')
  .enablePositionalOptions();

lab
  .command('up')
  .description('start bare hosts node1..nodeN, replacing any of those names, and write .lab/inventory.yml')
  .option('--hosts <N>', 'how many', parseCount, 3)
  .option(...OS_OPTION, parseOs)
  .action(async ({ hosts, os }: { hosts: number; os?: Os }) => console.log(await up(hosts, os)));

lab
  .command('add <name...>')
  .description('start more bare hosts, and write .lab/FIRST-NAME.yml for them')
  .option(...OS_OPTION, parseOs)
  .action(async (names: [string, ...string[]], { os }: { os?: Os }) => console.log(await add(names, names[0], os)));

lab
  .command('run <command...>')
  .description("run a command inside the lab's network")
  .passThroughOptions()
  .action(async (command: string[]) => {
    process.exitCode = await run(command);
  });

lab
  .command('ssh <host> [command...]')
  .description('run a shell command as root on a host, or log in')
  .passThroughOptions()
  .action(async (host: string, command: string[]) => {
    process.exitCode = await ssh(host, command);
  });

lab
  .command('list')
  .description('show the hosts')
  .action(() => listHosts().forEach((host) => console.log(`${host.name}\t${host.address}`)));

const power = { restart: 'reboot', stop: 'shut down', kill: 'cut the power of', start: 'power on' };
for (const action of ['restart', 'stop', 'kill', 'start'] as const) {
  lab
    .command(`${action} <host...>`)
    .description(`${power[action]} hosts`)
    .action(async (names: string[]) => {
      await Promise.all(names.map(findHost).map((host) => host[action]()));
    });
}

lab
  .command('remove <host...>')
  .description('remove hosts')
  .action((names: string[]) => removeHosts(names.map(findHost)));

lab
  .command('refresh')
  .description('build and serve the packages and images that have changed')
  .option('--force', "serve this checkout's builds even where the lab has later ones")
  .action(async ({ force }: { force?: boolean }) => {
    await startLab();
    await refresh(force);
  });

const vm = lab.command('vm').description('one emulated VM with a kernel of its own').enablePositionalOptions();

vm.command('up')
  .description('boot a bare VM, replacing an earlier one, and write .lab/vm.yml')
  .action(async () => console.log(await upVm()));

vm.command('run <command...>')
  .description('run a command where Vagrant and the VM can be reached')
  .passThroughOptions()
  .action(async (command: string[]) => {
    process.exitCode = await runHere([...besideVm(process.cwd()), ...command]);
  });

vm.command('ssh <command...>')
  .description('run a shell command as root in the VM')
  .passThroughOptions()
  .action(async (command: string[]) => {
    process.exitCode = await runHere(vmCommand(command.join(' ')));
  });

vm.command('down').description('remove the VM and its libvirt').action(stopHypervisor);

lab.command('down').description('remove the lab and all its hosts; the build cache stays').action(down);

try {
  await lab.parseAsync();
} catch (error) {
  say(error instanceof Error ? error.message : String(error));
  process.exitCode = 1;
}
