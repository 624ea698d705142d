# What most sites want on every host: the right time, their administrators, and a word at login.
#
#   provision run examples/baseline.yml -i inventory.yml --check --diff
#
# It takes `admins` from the inventory:
#
#   vars:
#     admins:
#       - { name: admin, key: ssh-ed25519 AAAA... }

- name: time
  hosts: all
  vars:
    ntpServers: [0.pool.ntp.org, 1.pool.ntp.org]
  tasks:
    - package: chrony
    - block:
        path: /etc/chrony.conf
        name: servers
        content: |
          <% for (const server of ntpServers) { -%>
          server <%= server %> iburst
          <% } -%>
    - service: { name: chronyd, state: running, enabled: true, watch: [/etc/chrony.conf] }

- name: logins
  hosts: all
  tasks:
    - name: Administrators
      loop: <%= vars.admins ?? [] %>
      user:
        name: <%= item.name %>
        groups: [wheel]
        shell: /bin/bash
        sshKeys: <%= item.key %>
    - file: { path: /etc/motd, template: motd.ejs }
