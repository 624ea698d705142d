#!/bin/bash
# Starts Db2 in the image that provision builds. It takes the variables and the volume of IBM's Community image.
set -euo pipefail

readonly config=/database/config data=/database/data instance=db2inst1 port=50000
readonly home=$config/$instance
# Long enough for an administrator's `db2stop; db2start`.
readonly grace_seconds=10

die() {
  echo "(!) $*" >&2
  exit 1
}

as_instance() { su - $instance -c "$1" </dev/null; }

# Exit codes 1 to 3 of Db2's commands are notes and warnings.
must() { as_instance "$1" || [ $? -lt 4 ] || die "$1 failed"; }

engine_runs() { pgrep -x db2sysc >/dev/null; }

stop() {
  echo '(*) Stopping Db2.'
  ! engine_runs || must 'db2stop force'
  exit 0
}

claim_volume() {
  mkdir -p $config $data
  [ -e $home ] || echo "$DB2_RELEASE" >$config/provision-release
  [ "$(cat $config/provision-release)" = "$DB2_RELEASE" ] || die "the instance was not made by Db2 $DB2_RELEASE"
  # The instance's programs that check passwords are setuid.
  ! grep -q ' /database .*nosuid' /proc/mounts || mount -o remount,bind,suid /database
}

# Db2's registry lives outside the volume, so a copy of it goes there. Written last, it also says that the instance is whole.
save_registry() {
  cp /etc/services $config/services
  cp /var/db2/global.reg $config/global.reg
  echo "$DB2_INSTALLER" >$config/provision-installer.new
  sync
  mv $config/provision-installer.new $config/provision-installer
}

create_instance() {
  [ -z "$(ls -A $data)" ] || die "$data holds data, but $config has no whole instance"
  echo '(*) Creating the instance.'
  rm -rf $home/sqllib
  # The registry may have an entry from an attempt that was cut short.
  [ -e /var/db2/global.reg.bare ] || cp /var/db2/global.reg /var/db2/global.reg.bare
  cp /var/db2/global.reg.bare /var/db2/global.reg
  install -d -o $instance -g db2iadm1 $home $data
  install -d -o db2fenc1 -g db2fsdm1 $config/db2fenc1
  touch $home/.bash_profile
  chown $instance: $home/.bash_profile
  "$DB2_PRODUCT/instance/db2icrt" -p $port -u db2fenc1 $instance
  grep -qs db2profile $home/.bash_profile || echo '. ~/sqllib/db2profile' >>$home/.bash_profile
  must 'db2set DB2COMM=TCPIP'
  must "db2 update dbm cfg using SVCENAME $port DFTDBPATH $data"
  save_registry
}

# db2nodes.cfg names the container that last ran the instance, and Db2 does not start under another name.
attach_instance() {
  cat $config/services >/etc/services
  cat $config/global.reg >/var/db2/global.reg
  echo "0 $HOSTNAME 0" >$home/sqllib/db2nodes.cfg
  [ "$(<$config/provision-installer)" != "$DB2_INSTALLER" ] || return 0
  echo '(*) Updating the instance to the new installation.'
  "$DB2_PRODUCT/instance/db2iupdt" $instance
  save_registry
}

create_database() {
  local answer
  answer=$(as_instance "db2 connect to $DBNAME; db2 terminate") || true
  [[ $answer =~ SQL1013N|SQL1031N ]] || return 0
  echo "(*) Creating the database $DBNAME."
  must "db2 create database $DBNAME"
}

watch_engine() {
  local missing=0
  while ((missing < grace_seconds)); do
    sleep 1 &
    wait $!
    if engine_runs; then missing=0; else missing=$((missing + 1)); fi
  done
  die 'Db2 is no longer running'
}

[ "${LICENSE:-}" = accept ] || die "set LICENSE=accept to accept IBM's licence"
[ -n "${DB2INST1_PASSWORD:-}" ] || die 'set DB2INST1_PASSWORD'
trap stop TERM INT

printf '%s:%s\n' $instance "$DB2INST1_PASSWORD" | chpasswd
unset DB2INST1_PASSWORD
chage -M -1 $instance

claim_volume
[ -e $config/provision-installer ] || create_instance
attach_instance
as_instance ipclean >/dev/null || true
must db2start
engine_runs || die 'Db2 did not start'
[ -z "${DBNAME:-}" ] || create_database
echo '(*) Setup has completed.'

tail -n 0 -F $home/sqllib/db2dump/db2diag.log $home/sqllib/db2dump/DIAG0000/db2diag.log 2>/dev/null &
watch_engine
