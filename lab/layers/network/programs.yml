packages: [conntrack]
copy:
  - /usr/sbin/iptables
  - /usr/sbin/iptables-save
  - /usr/sbin/iptables-restore
  - /usr/sbin/ip6tables
  - /usr/sbin/ip6tables-save
  - /usr/sbin/ip6tables-restore
  - /usr/lib/x86_64-linux-gnu/xtables
  - /usr/sbin/nft
  - /usr/sbin/ipset
  - /usr/sbin/conntrack
  - /usr/sbin/bridge
  - /usr/bin/ip
