# The twenty resources of provision.yml.
- name: Fleet
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - dnf: { name: [openssh-server, sudo, dnf], use_backend: dnf4 }
    - user: { name: deploy, shell: /bin/bash }
    - user: { name: monitor, shell: /bin/bash }
    - file: { path: /srv/ansible, state: directory, mode: '0755' }
    - file: { path: /srv/ansible/conf, state: directory, mode: '0750', owner: deploy }
    - file: { path: /srv/ansible/data, state: directory, mode: '0700', owner: deploy }
    - file: { path: /srv/ansible/logs, state: directory, mode: '0755', owner: monitor }
    - copy: { dest: /srv/ansible/conf/app.conf, content: "workers = 4\n", mode: '0644' }
    - copy: { dest: /srv/ansible/conf/db.conf, content: "pool = 10\n", mode: '0640' }
    - copy: { dest: /srv/ansible/conf/log.conf, content: "level = info\n", mode: '0644' }
    - copy: { dest: /srv/ansible/conf/name.conf, content: "name = {{ inventory_hostname }}\n", mode: '0644' }
    - copy: { dest: /srv/ansible/motd, content: "Welcome to {{ inventory_hostname }}\n", mode: '0644' }
    - file: { path: /srv/ansible/old.conf, state: absent }
    - lineinfile: { path: /srv/ansible/limits, line: nofile 65536, regexp: ^nofile, create: true }
    - lineinfile: { path: /srv/ansible/profile, line: umask 027, regexp: ^umask, create: true }
    - lineinfile: { path: /srv/ansible/environment, line: TZ=UTC, regexp: ^TZ=, create: true }
    - blockinfile: { path: /srv/ansible/hosts, block: "192.0.2.1 one\n192.0.2.2 two\n", create: true }
    - blockinfile: { path: /srv/ansible/aliases, block: "root: deploy\n", create: true }
    - yum_repository: { name: ansible-site, description: Site, baseurl: 'https://repo.example.com/el9', enabled: false }
    - command: { cmd: touch /srv/ansible/initialized, creates: /srv/ansible/initialized }
