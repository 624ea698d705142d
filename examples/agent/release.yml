# Unpacks a `release` of a `program` beside the earlier ones, and points /opt/PROGRAM/current at it.

- name: Download
  download:
    path: /var/cache/<%= program %>/<%= release.version %>.tar.gz
    url: <%= release.url %>
    sha256: <%= release.sha256 %>

- name: Unpack
  archive:
    path: /opt/<%= program %>/<%= release.version %>
    remote: /var/cache/<%= program %>/<%= release.version %>.tar.gz
    strip: 1

- name: Switch
  link:
    path: /opt/<%= program %>/current
    target: /opt/<%= program %>/<%= release.version %>
