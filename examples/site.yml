# Adds to the cluster that `provision up` builds. Name it in the inventory, and set TEAM_PASSWORD:
#
#   playbooks: [site.yml]

- name: file-server
  hosts: control-plane[0]
  tasks:
    - file: { path: /srv/files/index.html, content: "Served by <%= host.name %>\n" }
    - container:
        name: files
        image: busybox:1.37.0
        command: [httpd, -f, -p, 80, -h, /files]
        ports: ['<%= host.address %>:8080:80']
        volumes: ['/srv/files:/files:ro']
        stopSeconds: 1

- name: team
  hosts: control-plane
  needs: [addons]
  once: true
  vars:
    password: { env: TEAM_PASSWORD }
  tasks:
    - name: Team namespace
      manifest:
        objects:
          - { apiVersion: v1, kind: Namespace, metadata: { name: team } }
          - apiVersion: v1
            kind: Secret
            metadata: { name: database, namespace: team }
            stringData:
              password: <%= password %>
