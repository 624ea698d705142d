# Stand-in for the commands of Db2 that back up and restore, with the states and messages that IBM documents.
# A database is NAME.db, with its configuration in NAME.cfg. An image is a tar file of both, a header and checksums.
# Tests stage faults with files in /database: hold-backup, hold-restore, fail-restore and damage-backup.

done_with() { echo "DB20000I  The $1 command completed successfully."; }
hold_while() { while [ -e "/database/$1" ]; do sleep 0.1; done; }

# Sets $base and the configuration: $seed, $method, $log, $chain and $state.
open_database() {
  base=$DFTDBPATH/$1
  [ -e "$base.db" ] || fail "SQL1013N  The database alias name or database name \"$1\" could not be found." || return
  seed=0 method=OFF log=0 chain=0 state=''
  [ ! -e "$base.cfg" ] || . "$base.cfg"
}

save_config() { printf 'seed=%s method=%q log=%s chain=%s state=%s\n' "$seed" "$method" "$log" "$chain" "$state" >"$base.cfg"; }
log_name() { printf 'S%07d.LOG' "$1"; }

usable() {
  local cannot="A connection to or activation of database \"${base##*/}\" cannot be made because"
  case $state in
    backup) fail "SQL1116N  $cannot of BACKUP PENDING.  SQLSTATE=57019" ;;
    rollforward) fail "SQL1117N  $cannot of ROLL-FORWARD PENDING.  SQLSTATE=57019" ;;
    restore) fail "SQL1119N  $cannot a previous restore is incomplete.  SQLSTATE=57019" ;;
  esac
}

# The process ids of the shells that are connected to the open database. They serve as handles.
handles() {
  local other
  for other in /tmp/db2-clp-*; do
    [ "$(cat "$other/database" 2>/dev/null)" = "$base.db" ] && [ -d "/proc/${other##*-}" ] && echo "${other##*-}"
  done
}

unused() {
  [ -z "$(handles)" ] && [ ! -e "/tmp/db2-ipc/active-${base##*/}" ] ||
    fail 'SQL1035N  The operation failed because the specified database cannot be connected to in the mode requested.'
}

list_applications() {
  local handle found
  started && open_database "$1" || return
  found=$(handles)
  [ -n "$found" ] || fail 'SQL1611W  No data was returned by Database System Monitor.' 2 || return
  echo 'CONNECT Auth Id  Application Name  Appl. Handle  Application Id  Seq#  Number of Agents  Status  DB Name'
  for handle in $found; do
    echo "DB2INST1  db2bp  $handle  *LOCAL.db2inst1.260101000000  00001 1  $(cat "/tmp/db2-clp-$handle/status" 2>/dev/null || echo UOW Waiting)  $1"
  done
}

list_databases() {
  local file
  for file in "$DFTDBPATH"/*.db; do
    [ -e "$file" ] || fail 'SQL1057W  The system database directory is empty.' 2 || return
    printf ' Database alias                       = %s\n Directory entry type                 = Indirect\n\n' "$(basename "$file" .db)"
  done
}

show_config() {
  open_database "$1" || return
  echo " Backup pending                                          = $([ "$state" = backup ] && echo YES || echo NO)"
  echo " First active log file                                   = $([ "$method" = OFF ] || log_name "$log")"
  echo " First log archive method                 (LOGARCHMETH1) = $method"
}

set_log_method() {
  open_database "$1" || return
  [[ $2 != DISK:* ]] || [ -w "${2#DISK:}" ] ||
    fail 'SQL5099N  The value indicated by the database configuration parameter "LOGARCHMETH1" is not valid.' || return
  if [ "$2" = OFF ]; then state=${state#backup}; elif [ "$method" = OFF ]; then state=backup; fi
  method=$2
  save_config && done_with 'UPDATE DATABASE CONFIGURATION'
}

archive_log() {
  local folder
  [ "$method" != OFF ] || fail 'SQL2417N  Archive log is not allowed because the database is not recoverable.' || return
  folder=$(printf '%s/%s/%s/NODE0000/LOGSTREAM0000/C%07d' "${method#DISK:}" "$DB2INSTANCE" "${base##*/}" "$chain")
  mkdir -p "$folder" && echo log >"$folder/$(log_name "$log")" && log=$((log + 1)) && save_config
}

# Usage: option 'WORDS BEFORE' STATEMENT. Prints the word after them, in its own case.
option() { [[ $2 =~ \ $1\ \(?([^ \)]+) ]] && echo "${BASH_REMATCH[1]}"; }

backup() {
  local name=$1 online=0 folder stamp parts file
  started && open_database "$name" || return
  folder=$(option to "$2") || folder=$HOME
  [ -d "$folder" ] || fail "SQL2036N  The path for the file or device \"$folder\" is not valid." || return
  [ -w "$folder" ] || fail "SQL2061N  An attempt to access media \"$folder\" is denied." || return
  if [[ $2 = *' online '* ]]; then
    online=1
    [ "$method" != OFF ] && [ "$state" != backup ] ||
      fail 'SQL2413N  Online backup is not allowed because the database is not recoverable or a backup pending condition is in effect.' || return
  else
    unused || return
  fi
  [ "$state" = backup ] || usable || return

  echo "$base.db" >"$session/database"
  echo 'Performing a Backup' >"$session/status"
  while [ -e /database/hold-backup ] && [ -e "$session/database" ]; do sleep 0.1; done
  rm "$session/status" "$session/database" 2>/dev/null ||
    fail 'SQL1224N  The database manager has terminated the specified request because of an error or a forced interrupt.' || return
  stamp=$(date +%Y%m%d%H%M%S) parts=$(mktemp -d)
  file=$folder/$name.0.$DB2INSTANCE.DBPART000.$stamp.001
  printf 'name=%s stamp=%s online=%s seed=%s method=%q log=%s\n' "$name" "$stamp" $online "$seed" "$method" "$log" >"$parts/header"
  ln -s "$base.db" "$parts/data"
  (cd "$parts" && sha256sum header data >sums && umask 077 && tar -chf "$file" header sums data) 2>/dev/null ||
    { rm -rf "$parts" "$file"; fail "SQL2419N  The target disk \"$folder\" has become full."; return; }
  rm -r "$parts"
  [ ! -e /database/damage-backup ] || truncate -s 1024 "$file"
  ((!online)) || archive_log || return
  state=''
  save_config
  echo "Backup successful. The timestamp for this backup image is : $stamp"
}

restore() {
  local name=$1 file target existed=false online stamp
  started || return
  file=$(echo "$(option from "$2")/$name".0.*."$(option 'taken at' "$2")".001)
  [ -r "$file" ] || fail 'SQL2542N  No match for a database image file was found based on the source database alias and timestamp.' || return
  db2ckbkp "$file" >/dev/null || fail 'SQL2530N  The backup image is corrupted.' || return
  if open_database "$name" >/dev/null; then
    existed=true
    unused || return
    [[ $2 = *'replace existing'* || $2 = *'without prompting'* ]] || fail 'SQL2001N  The utility was interrupted.' || return
  fi
  eval "$(tar -xOf "$file" header)"
  [[ $online = 0 || $2 != *'without rolling forward'* ]] || fail 'SQL2537N  Roll-forward is required following the Restore.' || return
  if target=$(option logtarget "$2"); then
    [[ $online = 1 && -w $target && ! -e $target/$(log_name "$log") ]] ||
      fail 'SQL2581N  Restore is unable to extract log files from the backup image to the specified path.' || return
    echo log >"$target/$(log_name "$log")"
  fi

  state=restore chain=$((${chain:-0} + 1))
  : >"$base.db" && save_config || return 4
  hold_while hold-restore
  # The file holds the mode of the images that fail: 1 for online ones.
  [ "$(cat /database/fail-restore 2>/dev/null)" != "$online" ] && tar -xOf "$file" data >"$base.db" ||
    fail 'SQL2544N  The directory where the database is being restored has become full.' || return
  state=rollforward
  [[ $method != OFF && $2 != *'without rolling forward'* ]] || state=''
  save_config
  ! $existed || fail 'SQL2540W  Restore is successful, however a warning "2539" was encountered during Database Restore.' 2 || return
  done_with 'RESTORE DATABASE'
}

rollforward() {
  started && open_database "$1" || return
  [ "$state" = rollforward ] || fail "SQL1261N  Database \"$1\" is not in rollforward pending state." || return
  [ -e "$(option 'overflow log path' "$2")/$(log_name "$log")" ] ||
    fail "SQL1273N  An operation reading the logs on database \"$1\" cannot continue because of a missing log file." || return
  state='' log=$((log + 1))
  save_config && done_with ROLLFORWARD
}
