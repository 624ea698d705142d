# A cluster on the VMs of this project's Vagrantfile: see docs/vagrant.md.
name: vagrant
vagrant: .. # the logins come from `vagrant ssh-config`, and each node's address is found on its second NIC
hosts:
  node1: { roles: [control-plane] }
  node2: { roles: [worker] }
  node3: { roles: [worker] }
