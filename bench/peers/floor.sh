#!/bin/bash
# The least that builds the cluster: every host at once, and nothing is checked. It runs in the peers' folder.
# Usage: floor.sh install CONTROL_PLANE WORKER...  or  floor.sh join CONTROL_PLANE WORKER
set -euo pipefail
action=$1 control_plane=$2
shift 2

on() { ssh -F ssh_config "$1" "sudo bash -euc ${2@Q}"; }
kubectl() { on "$control_plane" "export KUBECONFIG=/etc/kubernetes/admin.conf; $1"; }

prepare() {
  tar -C files --owner=0 --group=0 -c . | on "$1" "
    tar -C / --no-overwrite-dir -x
    hostnamectl set-hostname $1
    echo '$(<hosts)' >>/etc/hosts
    sed -i s/^SELINUX=.*/SELINUX=permissive/ /etc/selinux/config
    sed -i '/ swap /s/^/#/' /etc/fstab
    sysctl -p /etc/sysctl.d/kubernetes.conf
    firewall-cmd --reload
    dnf -y install --disableexcludes=all docker-ce containerd.io kubelet kubeadm kubectl chrony
    systemctl enable kubelet
    systemctl enable --now containerd docker chronyd"
}

# each FUNCTION HOST...
each() {
  local host job jobs=()
  for host in "${@:2}"; do "$1" "$host" & jobs+=($!); done
  for job in "${jobs[@]}"; do wait "$job"; done
}

if [ "$action" = install ]; then
  each prepare "$@" &
  workers=$!
  prepare "$control_plane"
  on "$control_plane" 'cat >kubeadm.yml; kubeadm init --config kubeadm.yml' <kubeadm.yml
  wait $workers
else
  prepare "$1"
fi

join_command=$(kubectl 'kubeadm token create --print-join-command')
join() { on "$1" "$join_command"; }
each join "$@"

[ "$action" = join ] || kubectl 'kubectl apply -f -' <network.yml
kubectl '
  kubectl wait node --all --for=condition=Ready --timeout=600s
  kubectl -n kube-flannel rollout status daemonset/kube-flannel-ds --timeout=600s
  kubectl -n kube-system rollout status daemonset/kube-network-policies --timeout=600s
  kubectl -n kube-system rollout status deployment/coredns --timeout=600s'
