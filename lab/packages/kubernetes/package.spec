Name: kubelet
Version: %{package_version}
Release: 150500.1.1
Summary: The kubelet, laid out as on pkgs.k8s.io
License: Apache-2.0
Requires: kubernetes-cni >= 1.2.0, iptables, util-linux
%description
Repacked for the lab.

%package -n kubeadm
Summary: kubeadm
%description -n kubeadm
Repacked for the lab.

%package -n kubectl
Summary: kubectl
%description -n kubectl
Repacked for the lab.

%install
install -D -t %{buildroot}/usr/bin %{node}/kubelet %{node}/kubeadm %{client}/kubectl
install -D -m 644 -t %{buildroot}/usr/lib/systemd/system %{_sourcedir}/kubelet.service
install -D -m 644 -t %{buildroot}/usr/lib/systemd/system/kubelet.service.d %{_sourcedir}/10-kubeadm.conf
mkdir -p %{buildroot}/{etc/sysconfig,etc/kubernetes/manifests,var/lib/kubelet}
echo KUBELET_EXTRA_ARGS= >%{buildroot}/etc/sysconfig/kubelet

%preun
if [ $1 = 0 ]; then systemctl disable --now kubelet.service || :; fi

%files
/usr/bin/kubelet
/usr/lib/systemd/system/kubelet.service
%dir /etc/kubernetes
%dir /etc/kubernetes/manifests
%dir /var/lib/kubelet
%config(noreplace) /etc/sysconfig/kubelet

%files -n kubeadm
/usr/bin/kubeadm
/usr/lib/systemd/system/kubelet.service.d

%files -n kubectl
/usr/bin/kubectl
