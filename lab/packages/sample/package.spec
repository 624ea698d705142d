# Tests need a package with documentation (lab-sample), and one with an update waiting (lab-outdated).
Name: %{package_name}
Version: %{package_version}
Release: 1.el9
Summary: A package for tests
License: MIT
BuildArch: noarch
%description
Prints its version.

%install
mkdir -p %{buildroot}/usr/bin %{buildroot}/usr/share/doc/%{name}
printf '#!/bin/sh\necho %{version}\n' >%{buildroot}/usr/bin/%{name}
echo 'Documentation of %{name}.' >%{buildroot}/usr/share/doc/%{name}/README

%files
%attr(755, root, root) /usr/bin/%{name}
%doc /usr/share/doc/%{name}/README
