# What `provision drain` does on its host. If the nodes may be using it as their API server, `api-endpoint` follows on all.

- name: pods
  hosts: all
  tasks: [drain-check, evict-pods, mark-drained]

- name: virtual-ip
  hosts: control-plane
  tasks: [leave-virtual-ip]

- name: db2
  hosts: db2
  tasks: [stop-db2]
