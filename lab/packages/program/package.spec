# Debian's build of a program, with the libraries that it needs, under its EL package name.
Name: %{package_name}
Version: %{package_version}
Release: 1.el9
Summary: Debian's %{name}
License: See Debian
%description
Repacked for the lab.

%install
mkdir -p %{buildroot}
cd %{tree}
for folder in usr/bin usr/sbin usr/lib/x86_64-linux-gnu; do
  if [ -d $folder ]; then cp -a --parents $folder %{buildroot}; fi
done
cd %{buildroot}
find . ! -type d -printf '/%%P\n' >%{_builddir}/files

%files -f %{_builddir}/files
