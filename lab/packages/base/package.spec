# Empty markers, installed on every host. They tell rpm about programs that the Debian base really has.
Name: centos-stream-release
Version: 9.0
Release: 1.el9
Summary: Marker for the release package
License: MIT
Provides: system-release, system-release(releasever) = 9, /bin/sh, /bin/bash
%description
Stand-in.
%files

%{lua:
for name in string.gmatch([[
  bash ca-certificates coreutils curl dbus dnf dnf-plugins-core firewalld gawk grep gzip hostname iproute ipset
  iptables-nft kmod libseccomp nftables openssh-server openssl procps-ng rpm sed sudo systemd tar util-linux xz yum
]], '%S+') do
  print('%package -n ' .. name .. '\nSummary: Marker for a program that comes from Debian\n')
  if name == 'iptables-nft' then print('Provides: iptables\n') end
  print('%description -n ' .. name .. '\nStand-in.\n%files -n ' .. name .. '\n')
end
}
