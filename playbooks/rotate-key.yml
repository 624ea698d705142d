# What `provision rotate-key` does. One step takes all control planes through each stage together.

- name: adoption
  hosts: control-plane
  once: true
  tasks: [adoption]

- name: rotate-key
  hosts: control-plane
  needs: [adoption]
  once: true
  tasks: [rotate-key]
