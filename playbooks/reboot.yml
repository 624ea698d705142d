# What `provision reboot` does. A host's turn ends only when it works again, and the first failure halts the rest.

- name: resume
  hosts: kubernetes
  tasks: [resume-round]

- name: control-planes
  hosts: control-plane
  after: [resume]
  serial: 1
  tasks: &turn [reboot-host, back-in-service, node-proof, db2-is-back]

- name: workers
  hosts: worker,!control-plane
  needs: [control-planes]
  rolling: true
  tasks: *turn

# Last, as one of these may be the jump host.
- name: others
  hosts: all,!kubernetes
  needs: [control-planes, workers]
  serial: 1
  tasks: *turn

- name: end
  hosts: all
  needs: [control-planes, workers, others]
  tasks: [end-round]
