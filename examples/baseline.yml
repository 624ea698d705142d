# What most sites want on every host: the right time, their administrators, and a word at login.
#
#   provision run examples/baseline.yml -i inventory.yml --check --diff
#
# It takes `admins` from the inventory:
#
#   vars:
#     admins:
#       - { name: ann, key: ssh-ed25519 AAAA... }

- name: time
  hosts: all
  vars:
    ntpServers: [0.pool.ntp.org, 1.pool.ntp.org]
    # The names differ between the families.
    chronyOn: { debian: &debian { unit: chrony, config: /etc/chrony/chrony.conf }, ubuntu: *debian }
    chronyElsewhere: { unit: chronyd, config: /etc/chrony.conf }
  tasks:
    - package: chrony
    - name: Time servers
      block:
        path: <%= (chronyOn[facts.os.id] ?? chronyElsewhere).config %>
        name: servers
        content: |
          <% for (const server of ntpServers) { -%>
          server <%= server %> iburst
          <% } -%>
    - name: Time service
      service:
        name: <%= (chronyOn[facts.os.id] ?? chronyElsewhere).unit %>
        state: running
        enabled: true
        watch: ['<%= (chronyOn[facts.os.id] ?? chronyElsewhere).config %>']

- name: logins
  hosts: all
  tasks:
    - name: Administrators
      loop: <%= vars.admins ?? [] %>
      user:
        name: <%= item.name %>
        groups: ["<%= ['debian', 'ubuntu'].includes(facts.os.id) ? 'sudo' : 'wheel' %>"]
        shell: /bin/bash
        sshKeys: <%= item.key %>
    - file: { path: /etc/motd, template: motd.ejs }
