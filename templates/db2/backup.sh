# Backs up and restores Db2's databases, on the host. The timer and provision's commands call the last functions here.
# shellcheck disable=SC2015,SC2016 # `A && B || die` is meant as it reads, and quoted shell runs in the container.
# They run in conditions, where `set -e` has no effect, so each command that matters is checked.
# shellcheck disable=SC2154 # provision sets data_dir, directory, host, failure_note and log_folder before this text.

umask 077
# Db2 sees only its volume, so images pass through this folder. It is root's, and only the images are Db2's.
work=$data_dir/provision-work
inside=/database/provision-work
# Every archive lies in $directory, and has this name until it is whole.
part=$directory/writing-$host.part
about=db2-backup.json
any_time='????????T??????Z'
spare_kubelet=false

die() {
  echo "$*" >&2
  exit 1
}

instance() { docker exec db2 su - db2inst1 -c "$1" </dev/null 2>&1; }

# Runs lines of shell that end with a command of Db2, and sets $answer. Exit codes 1 to 3 are notes and warnings.
clp_lines() { answer=$(instance "$1"'; code=$?; db2 terminate >/dev/null; [ $code -lt 4 ]'); }

clp() { clp_lines "db2 $(printf %q "$*")"; }

# Usage: force_off DATABASE PATTERN. Prints shell that ends the connections whose line matches.
force_off() {
  local handles='s/.* ([0-9]+) +(\*LOCAL|[0-9A-Za-z:]+\.[0-9A-Za-z]+\.)[^ ]+ .*/\1/p'
  echo "for handle in \$(db2 list applications for database $1 show detail | sed -En '/$2/$handles'); do
    db2 \"force application (\$handle)\" >/dev/null; done"
}

# Usage: alone DATABASE COMMAND. Forcing takes a moment, and a client may be back before the command starts.
alone() {
  for _ in {1..60}; do
    clp_lines "$(force_off "$1" .); db2 deactivate database $1 >/dev/null; db2 $(printf %q "$2")" && return
    [[ $answer = *SQL1035N* ]] || return 1
    sleep 0.5
  done
  answer+=$'\nClients keep connecting. Stop them, and run again.'
  return 1
}

# One backup or restore at a time, so that none prunes or removes what another is using.
begin() {
  exec 9>/run/provision-db2.lock
  flock -n 9 || { echo 'Waiting for another backup or restore of Db2.' && flock 9; } || die 'cannot lock Db2'
  [ -d "$data_dir/config" ] || die "$data_dir holds no instance"
  trap 'rm -rf -- "$work"' EXIT
  trap 'exit 1' TERM INT
  rm -rf -- "$work" "$part"
  install -d -m 755 "$work" || die "cannot create $work"
}

local_databases() {
  clp list database directory || [[ $answer = *SQL1031N* ]] || die "cannot list the databases: $answer"
  awk '/Database alias/ { name = $NF } /Directory entry type *= Indirect/ { print name }' <<<"$answer"
}

# Sets $method, $first_log and $pending from the configuration of a database.
read_config() {
  clp get database configuration for "$1" || die "cannot read the configuration of $1: $answer"
  method=$(sed -n 's/.*(LOGARCHMETH1) = *\(.*[^ ]\) *$/\1/p' <<<"$answer")
  first_log=$(sed -n 's/^ *First active log file *= *\(S[0-9]*\.LOG\).*/\1/p' <<<"$answer")
  pending=$(sed -n 's/^ *Backup pending *= *\([A-Z]*\).*/\1/p' <<<"$answer")
  [ -n "$method" ] || die "the configuration of $1 has no LOGARCHMETH1"
}

# Usage: has_room FOLDER BYTES. Some of the disk must stay free. The kubelet evicts pods when less than 15% is.
has_room() {
  local block total free reserve
  read -r block total free < <(stat -f -c '%S %b %a' -- "$1") || return
  reserve=$((block * total / 20))
  ((reserve < 2 ** 30)) || reserve=$((2 ** 30))
  if $spare_kubelet && [ "$(stat -L -c %d -- "$1")" = "$(stat -L -c %d /var/lib/kubelet/pods 2>/dev/null)" ]; then
    reserve=$((block * total * 16 / 100))
  fi
  no_room="no room in $1: it has $((block * free / 2 ** 20)) MB free, and $((reserve / 2 ** 20)) MB must stay free"
  (($2 == 0)) || no_room+=" beside $(($2 / 2 ** 20 + 1)) MB for the backup"
  ((block * free >= reserve + $2))
}

# The size of an image is not known in advance, so a backup that is about to fill the disk is ended.
watch_room() {
  while sleep 0.5 && [ -d "$work/new" ]; do
    has_room "$work" 0 && continue
    echo "$no_room" >&2
    instance "$(force_off "$1" 'Performing a Backup')" >/dev/null || true
  done
}

# Usage: check_image FILE_IN_WORK. Sets $seed, which tells a database from another of the same name.
check_image() {
  answer=$(instance "db2ckbkp -h $inside/$1") && [[ $answer = *'Image Verification Complete - successful'* ]] ||
    die "db2ckbkp finds the image damaged: $(tail -n 5 <<<"$answer")"
  seed=$(sed -n 's/^[[:space:]]*Database Seed *-- *\([0-9A-Za-z]*\).*/\1/p' <<<"$answer" | head -n 1)
}

# Usage: take_backup DATABASE online|offline ARCHIVE
take_backup() (
  database=$1 mode=$2 archive=$3 watcher=''
  trap '[ -z "$watcher" ] || kill "$watcher" 2>/dev/null || true; rm -rf -- "$work/new" "$part"' EXIT
  mkdir -p -- "$directory" && install -d -m 755 "$work/new" "$work/new/out" || die 'cannot create the folders'
  has_room "$work" 0 && has_room "$directory" 0 || die "$no_room"
  docker exec db2 chown db2inst1 $inside/new/out || die "Db2's container does not see $work"
  # Read before the backup starts, this log is at or before the first that the image needs.
  read_config "$database"

  echo "Taking an $mode backup of $database."
  watch_room "$database" 9>&- >/dev/null &
  watcher=$!
  if [ "$mode" = online ]; then
    clp backup database "$database" online to $inside/new/out compress include logs without prompting
  else
    alone "$database" "backup database $database to $inside/new/out compress without prompting"
  fi || die "the backup of $database failed: $answer"
  kill "$watcher" 2>/dev/null || true
  watcher=''
  [ "$mode" = online ] || clp activate database "$database" || true

  cd "$work/new" && mv out/"$database".0.db2inst1.*.001 . || die 'Db2 wrote no image'
  image=$(echo "$database".0.*)
  [ -f "$image" ] && [ ! -L "$image" ] || die 'Db2 wrote something else than one image'
  check_image "new/$image"
  container=$(docker container inspect --format '{{.Config.Image}}' db2) || exit
  printf '{"version":1,"created":"%s","host":"%s","database":"%s","mode":"%s","image":"%s","container":"%s","seed":"%s","firstLog":"%s"}\n' \
    "$(date -u +%FT%TZ)" "$host" "$database" "$mode" "$image" "$container" "$seed" "$first_log" >$about || exit
  sha256sum $about "$image" >SHA256SUMS || exit
  has_room "$directory" "$(stat -c %s "$image")" || die "$no_room"
  # Db2 has compressed the image already.
  tar -cf - $about SHA256SUMS "$image" | gzip -1 >"$part" && sync -- "$part" &&
    mv -T -- "$part" "$archive" || die "cannot write $archive"
  echo "Saved $database in $archive."
)

# Usage: field ARCHIVE NAME
field() { tar -xzOf "$1" --occurrence=1 $about 2>/dev/null | sed -n "s/.*\"$2\":\"\([^\"]*\)\".*/\1/p" || true; }

archive_name() { echo "$directory/$1-$host-$2-$(date -u +%Y%m%dT%H%M%SZ).tar.gz"; }

# Usage: prune DATABASE KEEP NEWEST_ARCHIVE
# Archives of an earlier database of this name stay, so that an empty one on a rebuilt host never pushes them out.
prune() {
  local archive own staying=("$3") older=() log needed=S9999999.LOG
  own=$(field "$3" seed)
  for archive in "$directory/db2-$host-$1-"$any_time.tar.gz; do
    [ "$archive" = "$3" ] || [ "$(field "$archive" seed)" != "$own" ] || older=("$archive" ${older[@]+"${older[@]}"})
  done
  for archive in ${older[@]+"${older[@]}"}; do
    if ((${#staying[@]} < $2)); then staying+=("$archive"); else rm -- "$archive" || exit; fi
  done

  # A restore takes the numbers back, so the lowest is not always that of the oldest archive.
  for archive in "${staying[@]}"; do
    log=$(field "$archive" firstLog)
    [ -n "$log" ] || log=S0000000.LOG
    [[ $log > $needed ]] || needed=$log
  done
  read_config "$1"
  case $method in
    DISK:*)
      local logs
      logs=$(printf %q "${method#DISK:}/db2inst1/$1")
      answer=$(instance "for log in $logs/NODE*/LOGSTREAM*/C*/S???????.LOG; do
        [[ ! -f \$log || ! \${log##*/} < $needed ]] || rm -f \"\$log\" || exit; done")
      ;;
    LOGRETAIN) clp_lines "db2 connect to $1 && db2 prune logfile prior to $needed" ;;
    *) return 0 ;;
  esac || die "cannot prune the logs of $1: $answer"
  echo "Pruned the logs of $1 before $needed."
}

# Db2 opens db2diag.log for each entry, and never shortens it.
rotate_diagnostics() {
  instance 'for log in ~/sqllib/db2dump/db2diag.log ~/sqllib/db2dump/DIAG*/db2diag.log; do
    [ ! -f "$log" ] || [ "$(stat -c %s "$log")" -lt 104857600 ] || mv "$log" "$log.old"; done' || true
}

# Usage: unpack ARCHIVE. Sets $image, $stamp and $mode.
unpack() {
  rm -rf -- "$work/old" && install -d -m 755 "$work/old" "$work/old/logs" || die "cannot create $work/old"
  image=$(field "$1" image) mode=$(field "$1" mode)
  [[ $image =~ ^[A-Z][A-Z0-9_]*\.0\.db2inst1\.[A-Z0-9.]+\.([0-9]{14})\.001$ ]] || die "$1 names no image"
  stamp=${BASH_REMATCH[1]}
  has_room "$work" "$(stat -c %s -- "$1")" || die "$no_room"
  tar -C "$work/old" --no-same-owner -xzf "$1" "$image" || die "cannot unpack $1"
  docker exec db2 chown db2inst1 "$inside/old/$image" $inside/old/logs || die "Db2's container does not see $work"
  check_image "old/$image"
}

# Restores the unpacked image, and succeeds if the database then answers.
restore_image() {
  local restore="restore database $1 from $inside/old taken at $stamp"
  if [ "$mode" = online ]; then
    # Without NORETRIEVE, Db2 could take archived logs of the same numbers from a later history.
    alone "$1" "$restore logtarget $inside/old/logs replace existing without prompting" &&
      clp "rollforward database $1 to end of backup and stop overflow log path ($inside/old/logs) noretrieve"
  else
    alone "$1" "$restore replace existing without rolling forward without prompting"
  fi && clp connect to "$1"
}

make_log_folder() {
  docker exec db2 sh -c "[ -d $log_folder ] || { mkdir -m 700 $log_folder && chown db2inst1 $log_folder; }" ||
    die "cannot create $log_folder in the container"
}

# Usage: back_up DATABASE MODE ARCHIVE
back_up() {
  begin
  take_backup "$@"
}

# A database that starts to archive its logs takes no connection until it has had an offline backup.
archive_logs() {
  begin
  mkdir -p -- "$directory" && has_room "$work" 0 && has_room "$directory" 0 || die "${no_room:-cannot create $directory}"
  make_log_folder
  clp update database configuration for "$1" using LOGARCHMETH1 "DISK:$log_folder" || die "$answer"
  take_backup "$1" offline "$(archive_name db2 "$1")" && return
  clp update database configuration for "$1" using LOGARCHMETH1 OFF || die "$answer"
  die "$1 logs circularly, as before."
}

end_backup_pending() {
  begin
  take_backup "$1" offline "$(archive_name db2 "$1")"
}

# Offline images, as a later release of Db2 restores no others. They replace those of the upgrade before.
before_upgrade() {
  local names name archive other
  begin
  names=$(local_databases) || exit
  for name in $names; do
    archive=$(archive_name before-upgrade "$name")
    take_backup "$name" offline "$archive" || exit
    for other in "$directory/before-upgrade-$host-$name-"$any_time.tar.gz; do
      [ "$other" = "$archive" ] || rm -- "$other"
    done
  done
}

# Usage: restore DATABASE ARCHIVE
restore() {
  local names fault kept=$directory/before-restore-$host-$1.tar.gz files=$directory/before-restore-$host-$1-files.tar.gz
  begin
  unpack "$2"
  make_log_folder
  names=$(local_databases) || exit
  if ! grep -qx "$1" <<<"$names"; then
    echo "There is no database $1 to keep."
  elif clp connect to "$1" || [[ $answer =~ SQL1116N|SQL1035N ]]; then
    if ! fault=$(take_backup "$1" offline "$kept" 2>&1); then
      [[ ! $fault =~ SQL1035N|no\ room ]] || die "$fault"$'\n'"Nothing was replaced."
      echo "$fault"
      rm -f -- "$kept"
      keep_files "$files"
    fi
  elif [ -e "$kept" ] || [ -e "$files" ]; then
    echo "What an unfinished restore replaced is still kept in $directory."
  else
    keep_files "$files"
  fi

  echo "Restoring $1."
  if restore_image "$1"; then
    clp activate database "$1" || true
    rm -f -- "$kept" "$files" "$2"
    return 0
  fi
  fault=$answer
  [ -e "$kept" ] || die "$fault"$'\n'"The restore failed.$([ ! -e "$files" ] || echo " The earlier files are in $files.")"
  echo "$fault"$'\n'"The restore failed. Putting back $kept."
  unpack "$kept"
  restore_image "$1" || die "$answer"$'\n'"That failed too. The earlier database is in $kept."
  clp activate database "$1" || true
  rm -f -- "$kept"
  die "The restore failed, and $1 is as it was before."
}

# For a database that is too damaged for Db2 to back it up.
keep_files() {
  echo "Db2 cannot back up the present database, so its files are kept in $1."
  mkdir -p -- "$directory" || exit
  has_room "$directory" "$(du -sB1 -- "$data_dir/data" | cut -f1)" || die "$no_room"$'\n'"Nothing was replaced."
  # tar exits with 1 if a file changes while it is read, as those of other databases do.
  { tar -C "$data_dir" -cf - data || [ $? = 1 ]; } | gzip -1 >"$part" && sync -- "$part" && mv -T -- "$part" "$1" &&
    return
  rm -f -- "$part"
  die "cannot write $1. Nothing was replaced."
}

# Usage: back_up_all DATABASE KEEP. Every database of the instance that archives its logs would otherwise fill the disk.
back_up_all() {
  local names name failed=false
  systemctl is-active --quiet docker.service || die 'Docker is not running'
  [ "$(docker container inspect --format '{{.State.Status}}' db2)" = running ] || die "Db2's container is not running"
  # After a boot, the timer makes up for a missed backup while Db2 is still starting.
  for _ in {1..240}; do
    in_setup || break
    sleep 5
  done
  for _ in {1..30}; do
    ! clp connect to "$1" && [[ $answer =~ SQL1032N|SQL1035N ]] || break
    sleep 2
  done

  begin
  spare_kubelet=true
  rotate_diagnostics
  names=$(local_databases) || exit
  for name in "$1" $(grep -vx "$1" <<<"$names"); do
    (
      read_config "$name"
      if [ "$method" = OFF ]; then
        [ "$name" != "$1" ] || die "$name logs circularly, so it cannot be backed up online"
        exit 0
      fi
      archive=$(archive_name db2 "$name")
      take_backup "$name" "$([ "$pending" = YES ] && echo offline || echo online)" "$archive" && prune "$name" "$2" "$archive"
    ) || failed=true
  done
  ! $failed
}

# systemd forgets at a reboot that a unit has failed, so a note says it until a backup succeeds.
scheduled() {
  local errors code=0
  mkdir -p -- "${failure_note%/*}" && echo 'it was cut short' >"$failure_note" || true
  { errors=$(back_up_all "$@" 2>&1 >&3) || code=$?; } 3>&1
  if ((code == 0)); then rm -f -- "$failure_note"; else tee -- "$failure_note" <<<"$errors" >&2 || true; fi
  return $code
}
