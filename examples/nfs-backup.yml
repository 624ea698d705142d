# Mounts an NFS share, and has a timer save each host's /etc there every night. It keeps one copy for each day of the week.
#
#   provision run examples/nfs-backup.yml -i inventory.yml -e share=nfs.example.com:/backups
#
# The server must let the hosts' root write to the share.

- name: nfs-backup
  hosts: all
  vars:
    folder: /mnt/backups
    shareType: nfs
    shareOptions: nosuid,nodev,nofail,_netdev
  tasks:
    - name: NFS client
      package: "<%= ['debian', 'ubuntu'].includes(facts.os.id) ? 'nfs-common' : 'nfs-utils' %>"

    - name: Share
      mount:
        path: <%= folder %>
        source: <%= share %>
        type: <%= shareType %>
        options: <%= shareOptions %>

    - name: Nightly copy
      timer:
        name: save-etc
        description: Save /etc on the backup share
        schedule: '*-*-* 02:00'
        randomDelay: 1800
        persistent: true
        run: |
          # While the share is not mounted, the copy would land on the host's own disk.
          mountpoint -q <%= folder %>
          umask 077
          copy=<%= folder %>/<%= host.name %>-etc-$(date +%u).tar
          tar -C / -cf "$copy.new" etc
          mv "$copy.new" "$copy"
