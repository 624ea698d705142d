# Real users and passwords, and the SQL engine behind the Db2 stand-in.
copy:
  - /usr/bin/chage
  - /usr/bin/pgrep
  - /usr/bin/setsid
  - /usr/bin/sqlite3
  - /usr/bin/su
  - /usr/sbin/chpasswd
  - /usr/sbin/groupadd
  - /usr/sbin/useradd
  - /usr/lib/x86_64-linux-gnu/security/pam_permit.so
  - /usr/lib/x86_64-linux-gnu/security/pam_rootok.so
  - /usr/lib/x86_64-linux-gnu/security/pam_unix.so
