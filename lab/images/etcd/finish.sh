# The real image has them here.
ln -s ../../bin/etcdctl ../../bin/etcdutl usr/local/bin/
