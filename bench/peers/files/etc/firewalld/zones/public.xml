<?xml version="1.0" encoding="utf-8"?>
<zone>
  <service name="ssh"/>
  <port port="6443" protocol="tcp"/>
  <rule family="ipv4"><source address="198.18.0.0/16"/><port port="10250" protocol="tcp"/><accept/></rule>
  <rule family="ipv4"><source address="198.18.0.0/16"/><port port="8472" protocol="udp"/><accept/></rule>
  <forward/>
</zone>
