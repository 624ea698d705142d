Name: kubernetes-cni
# The number on pkgs.k8s.io; the plugins are whichever Debian has.
Version: 1.7.1
Release: 150500.1.1
Summary: Debian's CNI plugins, laid out as on pkgs.k8s.io
License: Apache-2.0
%description
Repacked for the lab.

%install
install -D -t %{buildroot}/opt/cni/bin %{tree}/usr/lib/cni/{bridge,host-local,loopback,portmap,ptp}
mkdir -p %{buildroot}/etc/cni/net.d

%files
/opt/cni
/etc/cni
