# What `provision backup` does, on the first control plane whose API answers or, if none does, on one that has data.

- name: backup
  hosts: control-plane
  once: true
  tasks: [backup]
