# What `provision db2 backup` does.

- name: db2-backup
  hosts: db2
  tasks: [db2-backup]
