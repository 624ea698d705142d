# Points /opt/app/current at a release, one worker at a time, with the task in symlink.js.
#
#   provision run examples/symlink.yml -i inventory.yml -e release=2.0

- name: release
  hosts: worker
  serial: 1
  tasks:
    - directory: /opt/app/<%= release %>
    - name: Switch the release
      custom:
        module: ./symlink.js
        options:
          path: /opt/app/current
          target: /opt/app/<%= release %>
