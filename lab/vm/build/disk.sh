# Makes a lab host's root file system into a Vagrant guest, and writes its disk, kernel, initrd and login key.
cd /mnt/output
tar -C /mnt/build/root --owner=0 --group=0 --mode=go-w,a+rX -c . | tar -C / --no-overwrite-dir -x
chmod 440 /etc/sudoers.d/vagrant

kernel=$(ls /usr/lib/modules)
depmod "$kernel"
cp "/boot/vmlinuz-$kernel" vmlinuz
mktirfs --auto-modules=no --include-modules=virtio_blk --microcode=no -o "$PWD/initrd.img" "$kernel"

systemd-sysusers
systemctl unmask systemd-udevd.service systemd-udev-trigger.service systemd-modules-load.service
systemctl enable systemd-networkd.service
# Each program that starts costs emulated seconds, and a server has no use for these.
systemctl mask user@.service modprobe@.service systemd-{hwdb-update,journal-catalog-update,sysusers}.service \
  systemd-{network-generator,udev-load-credentials,networkd-persistent-storage,networkd-wait-online}.service
find /usr/lib/systemd/system-generators -type f ! -name systemd-fstab-generator -delete
find /usr/lib/udev/rules.d -type f ! -name '*-udev-default.rules' ! -name '*-drivers.rules' ! -name '*-systemd.rules' \
  ! -name '*-net-setup-link.rules' -delete
: >/etc/machine-id
ssh-keygen -q -t ed25519 -N '' -C '' -f /etc/ssh/ssh_host_ed25519_key

useradd --create-home --shell /bin/bash --password '*' vagrant
ssh-keygen -q -t ed25519 -N '' -C vagrant -f key
install -d -o vagrant -g vagrant -m 700 /home/vagrant/.ssh
install -o vagrant -g vagrant -m 600 key.pub /home/vagrant/.ssh/authorized_keys

# Not zeros: mke2fs would leave holes for them, which a swap file must not have.
head -c 16M /dev/zero | tr '\0' x >/swapfile
chmod 600 /swapfile
mkswap --quiet /swapfile

# The same tree, without the mounts that this build has put over it.
mkdir /mnt/tree
mount --bind / /mnt/tree
setfiles -F -m -r /mnt/tree /etc/selinux/default/contexts/files/file_contexts /mnt/tree
setfilecon system_u:object_r:swapfile_t:s0 /swapfile
mke2fs -q -t ext4 -m 0 -E lazy_itable_init=0,assume_storage_prezeroed=1 -d /mnt/tree disk.raw 20G
