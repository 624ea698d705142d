packages: [jq, socat]
copy: [/usr/bin/bash, /usr/bin/curl, /usr/bin/jq, /usr/bin/openssl, /usr/bin/socat, /usr/lib/ssl/openssl.cnf]
