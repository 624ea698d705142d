# Three bare VMs for provision: see docs/vagrant.md.
#
#   vagrant up && bin/provision.js up examples/vagrant.yml

# Boxes come from their makers' own servers, as Vagrant's public registry is closing.
centos = "https://cloud.centos.org/centos/9-stream/x86_64/images/CentOS-Stream-Vagrant-9-latest.x86_64"
rocky = "https://dl.rockylinux.org/pub/rocky/9/images/x86_64/Rocky-9-Vagrant"
boxes = {
  "centos-stream-9" => { libvirt: "#{centos}.vagrant-libvirt.box", virtualbox: "#{centos}.vagrant-virtualbox.box" },
  "rocky-9" => { libvirt: "#{rocky}-Libvirt.latest.x86_64.box", virtualbox: "#{rocky}-Vbox.latest.x86_64.box" },
}

# VirtualBox allows only addresses in 192.168.56.0/21.
machines = {
  "node1" => { address: "192.168.56.11", cpus: 2, memory: 3072 },
  "node2" => { address: "192.168.56.12", cpus: 1, memory: 2048 },
  "node3" => { address: "192.168.56.13", cpus: 2, memory: 5120, disk_gb: 40 }, # room for Db2
}

box = ENV.fetch("PROVISION_BOX", "centos-stream-9")
abort "PROVISION_BOX is #{box.inspect}. Give #{boxes.keys.join(" or ")}." unless boxes.key?(box)

# growpart exits with 1 when there is nothing to add.
fill_disk = <<~'SHELL'
  set -e
  root=$(findmnt -no SOURCE /)
  dnf -qy install cloud-utils-growpart
  growpart "/dev/$(lsblk -no PKNAME "$root")" "$(cat "/sys/class/block/${root##*/}/partition")" || [ $? = 1 ]
  if [ "$(findmnt -no FSTYPE /)" = xfs ]; then xfs_growfs /; else resize2fs "$root"; fi
SHELL

Vagrant.configure("2") do |config|
  config.vm.box = "provision/#{box}"
  config.vm.box_check_update = false
  config.vm.synced_folder ".", "/vagrant", disabled: true

  machines.each do |name, machine|
    config.vm.define name do |node|
      node.vm.network "private_network", ip: machine[:address]

      boxes[box].each do |provider, url|
        node.vm.provider provider do |vm, override|
          override.vm.box_url = url
          vm.cpus = machine[:cpus]
          vm.memory = machine[:memory]
        end
      end

      if (size = machine[:disk_gb])
        node.vm.provider(:libvirt) { |vm| vm.machine_virtual_size = size }
        node.vm.provider(:virtualbox) { |_, override| override.vm.disk :disk, size: "#{size}GB", primary: true }
        node.vm.provision "shell", name: "fill the disk", inline: fill_disk
      end
    end
  end
end
