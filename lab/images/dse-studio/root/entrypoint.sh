#!/bin/sh
# Stand-in for DataStax Studio. It needs the licence and its volume, and serves a page on 9091.
set -eu
[ "${DS_LICENSE-}" = accept ] || { echo 'stand-in: set DS_LICENSE=accept to accept the licence' >&2; exit 1; }
echo '<title>DataStax Studio</title> This is a stand-in.' >/var/lib/datastax-studio/index.html
trap 'exit 0' TERM
httpd -f -p 9091 -h /var/lib/datastax-studio &
wait
