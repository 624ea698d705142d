# Runs inside the root file system, after lab/os/root has been copied over it.

ln -sf bash /usr/bin/sh
ln -sf dnf-3 /usr/bin/yum
ln -sf /usr/libexec/dnf-utils-3 /usr/bin/needs-restarting
ln -sf ../sysctl.conf /etc/sysctl.d/99-sysctl.conf
ln -sf ../selinux/config /etc/sysconfig/selinux
ln -sf ../locale.conf /etc/default/locale
mkdir -p /etc/pki/ca-trust/source/anchors /etc/pki/tls/certs /etc/modules-load.d /var/log/journal
ln -sf /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt
sed -i 's/^hosts:.*/hosts: files dns myhostname/' /etc/nsswitch.conf
rm -rf /etc/debian_version /usr/bin/apt* /etc/update-motd.d /etc/ssh/ssh_host_* /var/lib/dbus/machine-id
: >/etc/motd

# Debian turns on dnf plugins that EL lacks.
rm -f /usr/lib/python3/dist-packages/dnf-plugins/{local,show_leaves,system_upgrade}.py /etc/dnf/plugins/local.conf

groupadd --system wheel
useradd --create-home --shell /bin/bash --groups wheel --password '*' lab
chmod 440 /etc/sudoers /etc/sudoers.d/lab

rpm --import /etc/pki/rpm-gpg/RPM-GPG-KEY-centosofficial
dnf --assumeyes --releasever=9 --disablerepo='*' install /tmp/*.rpm

systemctl enable firewalld.service ssh.service
# These would reach for the shared kernel, or spend CPU on an idle host.
systemctl mask systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-modules-load.service \
  systemd-udevd.service systemd-udev-trigger.service systemd-journald-audit.socket systemd-pstore.service \
  getty@tty1.service console-getty.service getty-static.service dev-hugepages.mount sys-kernel-config.mount \
  sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount tmp.mount ldconfig.service \
  apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer e2scrub_all.timer e2scrub_reap.service \
  dnf-makecache.timer systemd-firstboot.service sshd-keygen.service
