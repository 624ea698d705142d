# What `provision certs --renew` does. It needs no API, so it works after the certificates have expired.

- name: adoption
  hosts: kubernetes
  once: true
  tasks: [adoption]

# First, as a kubelet with an expired certificate does not start, and then nor do the control plane's pods.
- name: kubelets
  hosts: kubernetes
  needs: [adoption]
  tasks: [renew-kubelet-certificate]

- name: control-planes
  hosts: control-plane
  after: [kubelets]
  serial: 1
  tasks: [renew-certificates, user-kubeconfig]

- name: ready
  hosts: control-plane
  after: [control-planes]
  tasks: [node-answers]
