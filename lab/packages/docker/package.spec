Name: docker-ce
Epoch: 3
Version: %{package_version}
Release: 1.el9
Summary: Debian's Docker engine, laid out as in Docker's repository
License: Apache-2.0
Requires: docker-ce-cli, containerd.io >= 1.6.24, container-selinux, iptables, libseccomp, systemd, tar, xz
%description
Repacked for the lab.

%package cli
Epoch: 1
Summary: Debian's Docker client
%description cli
Repacked for the lab.

%install
install -D -t %{buildroot}/usr/bin %{tree}/usr/bin/docker %{tree}/usr/sbin/{dockerd,docker-proxy}
install -D %{tree}/usr/bin/tini-static %{buildroot}/usr/libexec/docker/docker-init
install -D -m 644 -t %{buildroot}/usr/lib/systemd/system %{_sourcedir}/docker.{service,socket}
mkdir -p %{buildroot}/etc/docker

%post
getent group docker >/dev/null || groupadd --system docker
systemctl daemon-reload || :

%preun
if [ $1 = 0 ]; then systemctl disable --now docker.service docker.socket || :; fi

%postun
if [ $1 -ge 1 ]; then systemctl try-restart docker.service || :; fi

%files
/usr/bin/dockerd
/usr/bin/docker-proxy
/usr/libexec/docker
/usr/lib/systemd/system/*
%dir /etc/docker

%files cli
/usr/bin/docker
