# The cluster of vagrant.yml, with Db2 on node3. By running it you accept IBM's licence for Db2. Set DB2_PASSWORD first.
name: vagrant
vagrant: ..
hosts:
  node1: { roles: [control-plane] }
  node2: { roles: [worker] }
  node3: { roles: [worker, db2] }
db2:
  acceptLicense: true
  password: { env: DB2_PASSWORD }
