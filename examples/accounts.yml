# Gives each administrator an account with only their listed keys, and turns off SSH logins by password and as root.
# It needs EL9 or later, Debian or Ubuntu, where sshd reads sshd_config.d. Run it only if you log in with a key, and not as root.
#
#   provision run examples/accounts.yml -i inventory.yml --check --diff
#
# It takes `admins` and, if there are any, `formerAdmins` from the inventory:
#
#   vars:
#     admins:
#       - { name: ann, keys: [ssh-ed25519 AAAA...] }
#     formerAdmins: [bob]

- name: accounts
  hosts: all
  tasks:
    - include: accounts/admin.yml
      loop: <%= admins %>
      vars:
        admin: <%= item %>

    - name: Former administrators
      loop: <%= vars.formerAdmins ?? [] %>
      user: { name: <%= item %>, state: absent }

    - name: Former rights
      loop: <%= vars.formerAdmins ?? [] %>
      file: { path: "/etc/sudoers.d/admin-<%= item.replaceAll('.', '_') %>", state: absent }

# One host at a time, so that a mistake stops at the first.
- name: sshd
  hosts: all
  serial: 1
  vars:
    settings:
      PermitRootLogin: 'no'
      PasswordAuthentication: 'no'
      KbdInteractiveAuthentication: 'no'
      X11Forwarding: 'no'
      LoginGraceTime: 30
  tasks:
    # sshd takes the first value that it reads, so this file sorts before those of the OS and cloud-init.
    - name: Settings of sshd
      file:
        path: /etc/ssh/sshd_config.d/00-hardening.conf
        mode: '0600'
        validate: sshd -t -f %s
        content: |
          <% for (const [key, value] of Object.entries(settings)) { -%>
          <%= key %> <%= value %>
          <% } -%>

    - name: sshd
      service:
        name: "<%= ['debian', 'ubuntu'].includes(facts.os.id) ? 'ssh' : 'sshd' %>"
        state: running
        watch: [/etc/ssh/sshd_config.d/00-hardening.conf]

    - name: Check that nothing overrides them
      loop: <%= Object.entries(settings) %>
      command:
        run: sshd -T | grep -ixF "<%= item[0] %> <%= item[1] %>"
        readOnly: true
