Name: keepalived
Version: 2.3.3
Release: 1.el9
Summary: Debian's keepalived, laid out as on EL
License: GPL-2.0-or-later
%description
Repacked for the lab.

%install
mkdir -p %{buildroot}/etc/keepalived %{buildroot}/usr/libexec/keepalived
install -D -m 644 %{_sourcedir}/keepalived.service %{buildroot}/usr/lib/systemd/system/keepalived.service
install -D -m 644 %{_sourcedir}/keepalived.sysconfig %{buildroot}/etc/sysconfig/keepalived
install -m 644 %{_sourcedir}/keepalived.conf %{buildroot}/etc/keepalived/
cd %{tree}
cp -a --parents usr/sbin/keepalived etc/keepalived/keepalived.config-opts usr/lib/x86_64-linux-gnu/*.so* %{buildroot}

%files
/usr/sbin/keepalived
/usr/lib/x86_64-linux-gnu/*
/usr/lib/systemd/system/keepalived.service
%dir /usr/libexec/keepalived
%dir /etc/keepalived
/etc/keepalived/keepalived.config-opts
%config(noreplace) /etc/keepalived/keepalived.conf
%config(noreplace) /etc/sysconfig/keepalived
