mkdir -p usr/sbin root home run var/www
mkdir -m 1777 tmp
for folder in bin sbin lib lib64; do ln -s usr/$folder $folder; done
ln -s ../run var/run
for applet in $(chroot . busybox --list); do [ "$applet" = busybox ] || ln -s busybox "usr/bin/$applet"; done
