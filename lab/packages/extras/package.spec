# Empty markers that hosts can install. What the real ones hold has no meaning on a shared kernel.
Name: container-selinux
Epoch: 3
Version: 2.232.1
Release: 1.el9
Summary: Marker for the SELinux policy of containers
License: MIT
%description
Stand-in.
%files

%package -n kernel-modules-extra
Summary: Marker for kernel modules
Epoch: 0
Version: 5.14.0
Provides: kernel-modules-extra-%{kernel}
%description -n kernel-modules-extra
Stand-in.
%files -n kernel-modules-extra
