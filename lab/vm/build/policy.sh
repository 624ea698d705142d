# Compiles Debian's SELinux policy, under the name that EL's has.
ln -s default /etc/selinux/targeted
semodule --store default --noreload --install /usr/share/selinux/default/*.pp.bz2 /mnt/build/policy.cil
