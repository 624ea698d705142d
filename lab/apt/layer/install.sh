# Runs inside the root file system, with the OS's repository at /mnt.
# Arguments: OS_ID PACKAGE...
id=$1
shift
export DEBIAN_FRONTEND=noninteractive

# The lab signs the OS's repositories, so its key takes the place of Debian's.
rm -f /etc/apt/trusted.gpg.d/* "/usr/share/keyrings/$id-archive-keyring.gpg"
cp /tmp/key.gpg "/usr/share/keyrings/$id-archive-keyring.gpg"
cp /tmp/key.gpg "/etc/apt/trusted.gpg.d/$id-archive.gpg"

echo "deb file:/mnt $(ls /mnt/dists) main" >/etc/apt/sources.list
apt-get update
apt-mark auto $(apt-mark showmanual)
apt-get install --yes --no-install-recommends --autoremove --purge \
  -o APT::AutoRemove::RecommendsImportant=false -o APT::AutoRemove::SuggestsImportant=false "$@"
rm -rf /etc/apt/sources.list /var/lib/apt/lists/* /var/cache/apt/*.bin /etc/ssh/ssh_host_* /var/lib/dbus/machine-id
rm -rf /etc/{dnf,firewalld,rpm}

useradd --create-home --shell /bin/bash --groups sudo --password '*' lab
chmod 440 /etc/sudoers.d/lab
mkdir -p /var/log/journal
[ "$id" = debian ] || ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
# Tests all come from one address, and some fail to log in on purpose. Debian 12 has no such penalties.
if grep -q PerSourcePenalties /usr/sbin/sshd; then echo 'PerSourcePenalties no' >/etc/ssh/sshd_config.d/50-lab.conf; fi

ufw allow 22/tcp
sed -i 's/^ENABLED=.*/ENABLED=yes/' /etc/ufw/ufw.conf

# These would reach for the shared kernel, or spend CPU on an idle host.
systemctl mask systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-modules-load.service \
  systemd-udevd.service systemd-udev-trigger.service systemd-journald-audit.socket systemd-pstore.service \
  getty@tty1.service console-getty.service getty-static.service dev-hugepages.mount sys-kernel-config.mount \
  sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount tmp.mount ldconfig.service \
  apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer e2scrub_all.timer e2scrub_reap.service \
  systemd-firstboot.service sshd-keygen.service
