# The account of one administrator, `admin`.

- name: Account
  user:
    name: <%= admin.name %>
    shell: /bin/bash
    sshKeys: <%= admin.keys %>
    exclusive: true

# sudo ignores a file with a dot in its name.
- name: Rights
  file:
    path: /etc/sudoers.d/admin-<%= admin.name.replaceAll('.', '_') %>
    content: |
      <%= admin.name %> ALL=(ALL) NOPASSWD: ALL
    mode: '0440'
    validate: visudo -cf %s
