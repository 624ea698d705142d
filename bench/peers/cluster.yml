# The same cluster as `provision up` builds, with ansible-core's own modules. It gathers no facts, as it needs none.
- name: Prepare the hosts
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Set the hostname
      ansible.builtin.hostname: { name: '{{ inventory_hostname }}', use: systemd }
    - name: List every host in /etc/hosts
      ansible.builtin.blockinfile: { path: /etc/hosts, block: "{{ lookup('file', 'hosts') }}" }
    - name: Make SELinux permissive at boot
      ansible.builtin.lineinfile: { path: /etc/selinux/config, regexp: ^SELINUX=, line: SELINUX=permissive }
    - name: Take swap out of fstab
      ansible.builtin.replace: { path: /etc/fstab, regexp: '^([^#].*\sswap\s)', replace: '#\1' }
    - name: Load the modules at boot
      ansible.builtin.copy: { src: files/etc/modules-load.d/, dest: /etc/modules-load.d/, mode: '0644' }
    - name: Set the sysctls at boot
      ansible.builtin.copy: { src: files/etc/sysctl.d/, dest: /etc/sysctl.d/, mode: '0644' }
    - name: Read the running kernel
      ansible.builtin.shell: getenforce; swapon --show; sysctl net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables
      register: kernel
      changed_when: false
      failed_when: false
    - name: Make SELinux permissive
      ansible.builtin.command: setenforce 0
      when: "'Enforcing' in kernel.stdout"
    - name: Turn swap off
      ansible.builtin.command: swapoff -a
      when: "'PRIO' in kernel.stdout"
    - name: Load the modules
      ansible.builtin.command: modprobe -a overlay br_netfilter
      when: kernel.rc != 0
    - name: Set the sysctls
      ansible.builtin.command: sysctl -p /etc/sysctl.d/kubernetes.conf
      when: kernel.rc != 0 or '= 0' in kernel.stdout
    - name: Open the firewall
      ansible.builtin.copy: { src: files/etc/firewalld/zones/, dest: /etc/firewalld/zones/, mode: '0644' }
      notify: Reload firewalld
    - name: Add the repositories
      ansible.builtin.copy: { src: files/etc/yum.repos.d/, dest: /etc/yum.repos.d/, mode: '0644' }
    - name: Install the packages
      ansible.builtin.dnf:
        name: [docker-ce, containerd.io, kubelet, kubeadm, kubectl, chrony]
        disable_excludes: all
        use_backend: dnf4
    - name: Configure containerd
      ansible.builtin.copy: { src: files/etc/containerd/, dest: /etc/containerd/, mode: '0644' }
      notify: Restart containerd
    - name: Configure Docker
      ansible.builtin.copy: { src: files/etc/docker/, dest: /etc/docker/, mode: '0644' }
      notify: Restart Docker
    - name: Run the handlers
      ansible.builtin.meta: flush_handlers
    - name: Run the services
      ansible.builtin.systemd_service: { name: '{{ item }}', state: started, enabled: true }
      loop: [containerd, docker, chronyd]
    - name: Enable the kubelet
      ansible.builtin.systemd_service: { name: kubelet, enabled: true }
  handlers:
    - name: Reload firewalld
      ansible.builtin.command: firewall-cmd --reload
    - name: Restart containerd
      ansible.builtin.systemd_service: { name: containerd, state: restarted }
    - name: Restart Docker
      ansible.builtin.systemd_service: { name: docker, state: restarted }

- name: Start the cluster
  hosts: control_plane
  become: true
  gather_facts: false
  tasks:
    - name: Write kubeadm's config
      ansible.builtin.copy: { src: kubeadm.yml, dest: /root/kubeadm.yml, mode: '0600' }
    - name: Run kubeadm init
      ansible.builtin.command: { cmd: kubeadm init --config /root/kubeadm.yml, creates: /etc/kubernetes/admin.conf }

- name: Join the workers
  hosts: workers
  become: true
  gather_facts: false
  tasks:
    - name: See who has joined
      ansible.builtin.stat: { path: /etc/kubernetes/kubelet.conf }
      register: credentials
    - name: Make a token
      ansible.builtin.command: kubeadm token create --print-join-command --ttl 15m
      delegate_to: '{{ groups.control_plane[0] }}'
      register: join
      when: not credentials.stat.exists
    - name: Run kubeadm join
      ansible.builtin.command: '{{ join.stdout }}'
      when: not credentials.stat.exists

- name: Deploy the add-ons
  hosts: control_plane
  become: true
  gather_facts: false
  environment: { KUBECONFIG: /etc/kubernetes/admin.conf }
  tasks:
    - name: Apply the manifests
      ansible.builtin.command: { cmd: kubectl apply -f -, stdin: "{{ lookup('file', item) }}" }
      loop: "{{ ['network.yml'] + (['dashboard.yml'] if full else []) }}"
      register: applied
      changed_when: applied.stdout is search('created|configured')
    - name: Wait for the nodes
      ansible.builtin.command: kubectl wait node --all --for=condition=Ready --timeout=600s
      changed_when: false
    - name: Wait for Flannel
      ansible.builtin.command: kubectl -n kube-flannel rollout status daemonset/kube-flannel-ds --timeout=600s
      changed_when: false
    - name: Wait for the enforcer of NetworkPolicies
      ansible.builtin.command: kubectl -n kube-system rollout status daemonset/kube-network-policies --timeout=600s
      changed_when: false
    - name: Wait for the Deployments
      ansible.builtin.command: kubectl wait deployment --all -A --for=condition=Available --timeout=600s
      changed_when: false

- name: Run Db2
  hosts: db2
  become: true
  gather_facts: false
  tasks:
    - name: Look for the container
      ansible.builtin.command: docker ps --quiet --filter name=^db2$
      register: container
      changed_when: false
    - name: Start the container
      ansible.builtin.command: >-
        docker run --detach --name db2 --hostname db2server --privileged --restart always
        --publish {{ ansible_host }}:50000:50000 --volume /var/lib/db2:/database
        --env LICENSE=accept --env DB2INSTANCE=db2inst1 --env DB2INST1_PASSWORD --env DBNAME=sample {{ db2_image }}
      environment: { DB2INST1_PASSWORD: Only4TheLab }
      when: container.stdout == ''
    - name: Wait until it takes a connection
      ansible.builtin.command: docker exec db2 su - db2inst1 -c 'db2 connect to sample'
      register: connection
      until: connection is succeeded
      retries: 120
      delay: 1
      changed_when: false
