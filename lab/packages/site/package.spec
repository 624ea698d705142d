# Packages whose dependencies take the forms that real ones do, for the tests of a bundle.
Name: site-app
Version: %{package_version}
Release: 1.el9
Summary: A package for tests
License: MIT
BuildArch: noarch
Requires: site-libs >= %{version}, /usr/share/site/data
Requires: (site-plugin if site-tools), (site-unused if site-absent), (site-nowhere or site-choice)
%description
Notes which packages had been sent when it was installed.

%install
mkdir -p %{buildroot}/usr/share/site
echo data >%{buildroot}/usr/share/site/data

%post
ls /var/lib/provision/bundle{,/rpm/*/Packages} >/root/sent 2>&1 || :

%files

%package -n site-data
Summary: A file that only filelists.xml names
%description -n site-data
Sample.
%files -n site-data
/usr/share/site/data

%{lua:
for name in string.gmatch('libs tools libs-devel plugin unused choice unsigned tampered', '%S+') do
  print('%package -n site-' .. name .. '\nSummary: Sample\n')
  if name == 'tools' or name == 'libs-devel' then print(rpm.expand('Requires: site-libs = %{package_version}-1.el9\n')) end
  print('%description -n site-' .. name .. '\nSample.\n%files -n site-' .. name .. '\n')
end
}
