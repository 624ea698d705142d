# What `provision backup` does, on the first control plane whose API answers.

- name: backup
  hosts: control-plane
  once: true
  tasks: [backup]
