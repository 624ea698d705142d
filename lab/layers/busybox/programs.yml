packages: [busybox]
copy: [/usr/bin/busybox]
