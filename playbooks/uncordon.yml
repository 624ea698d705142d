# What `provision uncordon` does. The host stays drained until all of it works.

# Hosts may have come and gone while `up` left this one alone.
- name: catch-up
  hosts: kubernetes
  tasks: [hosts-file, firewall, api-endpoint]

- name: services
  hosts: kubernetes,db2
  tasks: [start-services]

- name: node
  hosts: kubernetes
  tasks: [node-answers]

- name: virtual-ip
  hosts: control-plane
  tasks: [virtual-ip]

- name: db2
  hosts: db2
  tasks: [start-db2]

- name: in-service
  hosts: all
  tasks: [mark-in-service]
