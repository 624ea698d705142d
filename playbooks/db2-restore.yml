# What `provision db2 restore` does. A host without a running container first goes through the Db2 plays of cluster.yml.

- name: db2-restore
  hosts: db2
  tasks: [db2-restore]
