Name: containerd.io
Version: %{package_version}
Release: 3.1.el9
Summary: Debian's containerd and runc, laid out as in Docker's repository
License: Apache-2.0
Provides: containerd, runc
Conflicts: containerd, runc
Obsoletes: containerd, runc
Requires: container-selinux, libseccomp
%description
Repacked for the lab.

%install
install -D -t %{buildroot}/usr/bin %{tree}/usr/bin/{containerd,containerd-shim-runc-v2,ctr} %{tree}/usr/sbin/runc
# Debian changes the default folder of CNI plugins. Upstream's name has the same length, so it can be put back.
LC_ALL=C sed -i 's,/usr/lib/cni,/opt/cni/bin,g' %{buildroot}/usr/bin/containerd
install -D -m 644 -t %{buildroot}/usr/lib/systemd/system %{_sourcedir}/containerd.service
install -D -m 644 -t %{buildroot}/etc/containerd %{_sourcedir}/config.toml

%post
systemctl daemon-reload || :

%preun
if [ $1 = 0 ]; then systemctl disable --now containerd.service || :; fi

%postun
if [ $1 -ge 1 ]; then systemctl try-restart containerd.service || :; fi

%files
/usr/bin/*
/usr/lib/systemd/system/*
%dir /etc/containerd
%config(noreplace) /etc/containerd/config.toml
