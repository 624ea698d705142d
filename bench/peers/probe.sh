# Reads the state that the peers' playbook checks, as root, and compares nothing.
cat /etc/{hostname,hosts,fstab,selinux/config,containerd/config.toml,docker/daemon.json} /proc/swaps \
  /etc/{modules-load.d,sysctl.d}/*.conf /etc/yum.repos.d/*.repo /etc/firewalld/zones/*.xml
sysctl net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables
rpm -q docker-ce containerd.io kubelet kubeadm kubectl chrony &
systemctl show -p ActiveState,UnitFileState containerd docker chronyd kubelet &
if [ -e /etc/kubernetes/admin.conf ]; then
  kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes,daemonsets,deployments,services,configmaps -A -o json &
fi
if [ -d /var/lib/db2 ]; then
  docker container inspect db2 &
  docker exec db2 su - db2inst1 -c 'db2 connect to sample' &
fi
wait
