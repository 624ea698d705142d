Name: cri-tools
Version: %{package_version}
Release: 150500.1.1
Summary: Marker for crictl, which the lab lacks
License: MIT
%description
Stand-in.
%files
