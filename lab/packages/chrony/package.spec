Name: chrony
Version: 4.6.1
Release: 1.el9
Summary: Debian's chrony, laid out as on EL
License: GPL-2.0-only
%description
Repacked for the lab. It never sets the clock.

%install
install -D -m 644 %{_sourcedir}/chronyd.service %{buildroot}/usr/lib/systemd/system/chronyd.service
install -D -m 644 %{_sourcedir}/chrony.conf %{buildroot}/etc/chrony.conf
cd %{tree}
cp -a --parents usr/sbin/chronyd usr/bin/chronyc %{buildroot}

%files
/usr/sbin/chronyd
/usr/bin/chronyc
/usr/lib/systemd/system/chronyd.service
%config(noreplace) /etc/chrony.conf
