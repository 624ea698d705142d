# Downloads a vendor's monitoring agent, unpacks it, enrols it and runs it as a service. To upgrade, change the version.
#
#   provision run examples/agent.yml -i inventory.yml
#
# It takes these from the inventory. Adapt the agent's commands and its config to your vendor's.
#
#   vars:
#     agent:
#       version: 1.4.0
#       url: https://downloads.example.com/agent-1.4.0.tar.gz
#       sha256: ...
#       key: { env: AGENT_KEY }
#     monitors: [192.0.2.0/24]

- name: agent
  hosts: all
  vars:
    port: 9100
  tasks:
    - user: { name: agent, system: true, home: /var/lib/agent, shell: /sbin/nologin }
    - directory: { path: /var/lib/agent, owner: agent, mode: '0700' }

    - include: agent/release.yml
      vars:
        program: agent
        release: <%= agent %>

    # Enrolling prints a token, and can be done only once.
    - name: Enrol
      command:
        run: /opt/agent/current/bin/agent enrol --name <%= host.name %>
        user: agent
        env:
          AGENT_KEY: <%= agent.key %>
        creates: /var/lib/agent/identity
        retries: 3
        secret: true
      register: token

    - file: { path: /etc/agent/agent.conf, template: agent/agent.conf.ejs, group: agent, mode: '0640' }
    - file: { path: /etc/agent/checks, source: agent/checks }
    - file: { path: /etc/systemd/system/agent.service, source: agent/agent.service }

    - name: Let the monitors in
      firewall: { port: <%= port %>, from: <%= monitors %> }

    - service:
        name: agent
        state: running
        enabled: true
        watch: [/etc/agent, /opt/agent/current, /etc/systemd/system/agent.service]

    - name: Wait until it answers
      command:
        run: /opt/agent/current/bin/agent status
        user: agent
        readOnly: true
        retries: 15
        delay: 2

    # Run with --tags keep-identity. The copies hold secrets.
    - name: Keep identity
      tags: never
      fetch: { path: /var/lib/agent/identity, to: ~/agent-identities }
