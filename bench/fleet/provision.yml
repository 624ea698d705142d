# Twenty resources. ansible.yml has the same twenty, under another folder so that neither undoes the other.
- name: fleet
  hosts: all
  tasks:
    - package: [openssh-server, sudo, dnf]
    - user: { name: deploy, shell: /bin/bash }
    - user: { name: monitor, shell: /bin/bash }
    - directory: { path: /srv/provision, mode: '0755' }
    - directory: { path: /srv/provision/conf, mode: '0750', owner: deploy }
    - directory: { path: /srv/provision/data, mode: '0700', owner: deploy }
    - directory: { path: /srv/provision/logs, mode: '0755', owner: monitor }
    - file: { path: /srv/provision/conf/app.conf, content: "workers = 4\n", mode: '0644' }
    - file: { path: /srv/provision/conf/db.conf, content: "pool = 10\n", mode: '0640' }
    - file: { path: /srv/provision/conf/log.conf, content: "level = info\n", mode: '0644' }
    - file: { path: /srv/provision/conf/name.conf, content: "name = <%= host.name %>\n", mode: '0644' }
    - file: { path: /srv/provision/motd, content: "Welcome to <%= host.name %>\n", mode: '0644' }
    - file: { path: /srv/provision/old.conf, state: absent }
    - line: { path: /srv/provision/limits, line: nofile 65536, match: ^nofile }
    - line: { path: /srv/provision/profile, line: umask 027, match: ^umask }
    - line: { path: /srv/provision/environment, line: TZ=UTC, match: ^TZ= }
    - block: { path: /srv/provision/hosts, content: "192.0.2.1 one\n192.0.2.2 two\n" }
    - block: { path: /srv/provision/aliases, content: "root: deploy\n" }
    - repo: { id: provision-site, baseurl: 'https://repo.example.com/el9', enabled: false }
    - command: { run: touch /srv/provision/initialized, creates: /srv/provision/initialized }
