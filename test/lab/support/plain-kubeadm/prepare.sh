# Makes a bare host ready for kubeadm. Needs $name and $version.
hostnamectl set-hostname "$name"
sed -i '/ swap /s/^/#/' /etc/fstab
printf 'net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n' >/etc/sysctl.d/k8s.conf
sysctl -p /etc/sysctl.d/k8s.conf

firewall-cmd --permanent --add-port={6443,2379-2380,10250,30000-32767}/tcp --add-port=8472/udp
firewall-cmd --permanent --zone=trusted --add-source=10.0.0.0/8
firewall-cmd --reload

cat >/etc/yum.repos.d/docker-ce.repo <<'EOF'
[docker-ce-stable]
name=Docker CE Stable
baseurl=https://download.docker.com/linux/centos/$releasever/$basearch/stable
gpgkey=https://download.docker.com/linux/centos/gpg
gpgcheck=1
EOF
cat >/etc/yum.repos.d/kubernetes.repo <<EOF
[kubernetes]
name=Kubernetes
baseurl=https://pkgs.k8s.io/core:/stable:/v${version%.*}/rpm/
gpgkey=https://pkgs.k8s.io/core:/stable:/v${version%.*}/rpm/repodata/repomd.xml.key
gpgcheck=1
exclude=kubelet kubeadm kubectl cri-tools kubernetes-cni
EOF
dnf -y install --disableexcludes=kubernetes containerd.io "kube"{let,adm,ctl}"-$version"

pause=$(kubeadm config images list --kubernetes-version "$version" | grep pause)
containerd config default | sed -E "
  s/(SystemdCgroup|restrict_oom_score_adj) = false/\1 = true/
  s|registry.k8s.io/pause:[0-9.]+|$pause|" >/etc/containerd/config.toml
systemctl enable --now containerd kubelet
