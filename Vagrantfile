# Three bare VMs for provision: see docs/vagrant.md.
#
#   vagrant up && bin/provision.js up examples/vagrant.yml

# Boxes come from their makers' own servers, as Vagrant's public registry is closing.
centos = "https://cloud.centos.org/centos/9-stream/x86_64/images/CentOS-Stream-Vagrant-9-latest.x86_64"
rocky = "https://dl.rockylinux.org/pub/rocky/9/images/x86_64/Rocky-9-Vagrant"
boxes = {
  "centos-stream-9" => { libvirt: "#{centos}.vagrant-libvirt.box", virtualbox: "#{centos}.vagrant-virtualbox.box" },
  # Rocky has renamed its boxes. Vagrant takes the first URL that answers.
  "rocky-9" => {
    libvirt: %w[vagrant.libvirt.box box].map { |ending| "#{rocky}-Libvirt.latest.x86_64.#{ending}" },
    virtualbox: %w[vagrant.virtualbox.box box].map { |ending| "#{rocky}-Vbox.latest.x86_64.#{ending}" },
  },
  # Canonical has no box for libvirt, and none of a later release.
  "ubuntu-22.04" => { virtualbox: "https://cloud-images.ubuntu.com/jammy/current/jammy-server-cloudimg-amd64-vagrant.box" },
}

# VirtualBox allows only addresses in 192.168.56.0/21.
machines = {
  "node1" => { address: "192.168.56.11", cpus: 2, memory: 3072 },
  "node2" => { address: "192.168.56.12", cpus: 1, memory: 2048 },
  "node3" => { address: "192.168.56.13", cpus: 2, memory: 5120, disk_gb: 40 }, # room for Db2
}

# One box for all, or one for each machine in turn. A box of your own, such as a Debian one, is named by its path or URL.
chosen = ENV.fetch("PROVISION_BOX", "centos-stream-9").split(",", -1).map(&:strip)
unless chosen.any? && chosen.all? { |box| boxes.key?(box) || box.end_with?(".box") }
  abort "PROVISION_BOX is #{ENV["PROVISION_BOX"].inspect}. Give #{boxes.keys.join(", ")}, or the path or URL of a .box file."
end

# growpart exits with 1 when there is nothing to add.
fill_disk = <<~'SHELL'
  set -e
  root=$(findmnt -no SOURCE /)
  if command -v dnf >/dev/null; then
    dnf -qy install cloud-utils-growpart
  elif ! command -v growpart >/dev/null; then
    apt-get -q update
    DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=300 install cloud-guest-utils
  fi
  growpart "/dev/$(lsblk -no PKNAME "$root")" "$(cat "/sys/class/block/${root##*/}/partition")" || [ $? = 1 ]
  if [ "$(findmnt -no FSTYPE /)" = xfs ]; then xfs_growfs /; else resize2fs "$root"; fi
SHELL

Vagrant.configure("2") do |config|
  config.vm.box_check_update = false
  config.vm.synced_folder ".", "/vagrant", disabled: true

  machines.zip(chosen.cycle).each do |(name, machine), box|
    config.vm.define name do |node|
      node.vm.box = "provision/#{File.basename(box, ".box")}"
      node.vm.network "private_network", ip: machine[:address]

      boxes.fetch(box) { { libvirt: box, virtualbox: box } }.each do |provider, url|
        node.vm.provider provider do |vm, override|
          override.vm.box_url = url
          vm.cpus = machine[:cpus]
          vm.memory = machine[:memory]
        end
      end

      # A libvirt box may declare a smaller disk than it holds, and then does not boot.
      node.vm.provider(:libvirt) { |vm| vm.machine_virtual_size = machine.fetch(:disk_gb, 20) }

      if (size = machine[:disk_gb])
        node.vm.provider(:virtualbox) { |_, override| override.vm.disk :disk, size: "#{size}GB", primary: true }
        node.vm.provision "shell", name: "fill the disk", inline: fill_disk
      end
    end
  end
end
