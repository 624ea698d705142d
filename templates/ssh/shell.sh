# shellcheck shell=bash
# The long-lived root shell on a host. It arrives over stdin and needs bash 4.2, coreutils and flock.
#
# A request is a length, a newline and that many bytes of calls to the pv_ functions below.
# An answer is a frame: the boundary, a header line, and bytes up to the next boundary.
# Descriptors: 0 and 1 are the link, 6 carries the pulse, 7 holds the turn to write to the link, 8 is the run lock.
# Quick commands run in a copy of this shell, so every name here has a prefix that keeps out of their way.

# pv_main BOUNDARY END_MARK FOLDER PATIENCE_SECONDS
pv_main() {
  pv_boundary=$1 pv_end_mark=$2 pv_root=$3 pv_patience=$4
  pv_dir=$pv_root/shell.$$.$RANDOM
  export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C HOME=/root USER=root LOGNAME=root
  # Not exported: it only keeps bash's own here-documents private, and off a full disk.
  TMPDIR=$pv_dir
  cd / || exit
  umask 077
  trap pv_clean_up EXIT
  if ! { mkdir -p "$pv_dir" && mkfifo "$pv_dir/pulse" "$pv_dir/turn"; } 2>/dev/null; then
    printf '%sfatal\ncannot write to %s%sidle\n' "$pv_boundary" "$pv_root" "$pv_boundary"
    exit 1
  fi
  exec 2>/dev/null 6<>"$pv_dir/pulse" 7<>"$pv_dir/turn"
  printf . >&7
  set -m
  pv_serve &
  pv_server=$!
  set +m
  pv_watch
  exit
}

# Returns when the server says so or falls silent. Silence is counted in three waits, as a clock step can cut one short.
pv_watch() {
  local missed=0 pulse
  while ((missed < 3)); do
    if read -r -n 1 -t $((pv_patience / 3)) -u 6 pulse; then missed=0; else ((missed += 1)); fi
    [[ $pulse == q ]] && return
  done
}

pv_clean_up() {
  local file group folder owner
  trap '' HUP TERM PIPE
  [[ $pv_server ]] && kill -KILL -- "-$pv_server"
  for file in "$pv_dir"/*.pid; do
    [[ -s $file ]] && read -r group _ <"$file" && { pv_end_group "$group" & }
  done
  wait
  # Our own folder, and those of shells that were killed outright.
  for folder in "$pv_root"/shell.*; do
    owner=${folder##*/shell.} owner=${owner%.*}
    if [[ $owner == "$$" ]] || ! kill -0 "$owner"; then rm -rf "$folder"; fi
  done
}

pv_end_group() {
  local tries
  kill -TERM -- "-$1"
  for ((tries = 0; tries < 20; tries++)); do
    kill -0 -- "-$1" || return
    sleep 0.1
  done
  kill -KILL -- "-$1"
}

pv_serve() {
  set +m
  trap 'printf q >&6' EXIT
  while read -r pv_length && IFS= read -r -N "$pv_length" pv_request; do
    pv_beat
    eval "$pv_request"
  done
  # Without this, bash 4.2 skips the trap.
  exit
}

pv_beat() {
  printf . >&6
  [[ $pv_locked ]] && echo "$$ $((++pv_beats))" >"$pv_root/heartbeat"
}

pv_take_turn() { read -r -n 1 -u 7 _; }

# pv_end_turn [LAST_BYTES]: printf would write each line by itself.
pv_end_turn() {
  echo -E "$1${pv_boundary}idle"
  printf . >&7
}

# pv_send HEADER [TEXT]
pv_send() {
  pv_take_turn
  pv_end_turn "$pv_boundary$1"$'\n'"$2"
}

# Without room, output would be cut short unnoticed.
pv_no_room() {
  pv_send fatal "there is no room left in $pv_root"
  printf q >&6
  exit 1
}

# pv_receive ID LENGTH: a piece of a command's stdin follows the request.
pv_receive() { head -c "$2" >>"$pv_dir/$1.in" || pv_no_room; }

# pv_execute ID LAUNCHER SCRIPT: runs a command in a process group of its own, and returns its exit code.
# The caller empties ID.pid afterwards, which marks the command as over.
pv_execute() {
  local pv_input=$pv_dir/$1.in pv_job=$BASHPID
  [[ -e $pv_input ]] || pv_input=/dev/null
  trap : USR1
  set -m
  (
    set +m
    # Background jobs ignore these two. Bash 4.2 cannot undo that; newer ones can.
    trap - INT QUIT
    echo "$BASHPID $pv_job" >"$pv_dir/$1.pid" || exit 125
    umask 022
    "$2" "$1" "$3"
  ) <"$pv_input" >&4 2>&5 4>&- 5>&- 6>&- 7>&- 8>&- &
  set +m
  wait $!
}

# pv_stop ID: its time is up.
pv_stop() {
  local group job
  read -r group job <"$pv_dir/$1.pid" || return
  {
    pv_end_group "$group"
    sleep 1
    # A process stuck in the kernel survives even that, so stop waiting for it.
    kill -0 "$group" && kill -USR1 "$job"
  } &
}

# pv_quick [ID SCRIPT]...: one after another, at one fork each. Their output passes through files.
# Each write to the link costs both ends a packet, so one says all about a command, and that the next has started.
pv_quick() {
  local pv_code pv_frames pv_files=()
  pv_send "start $1"
  while (($#)); do
    pv_execute "$1" pv_in_this_bash "$2" 4>>"$pv_dir/$1.out" 5>>"$pv_dir/$1.err"
    pv_code=$?
    echo >>"$pv_dir/$1.out" || pv_no_room
    : >"$pv_dir/$1.pid"
    pv_take_turn
    pv_frames=
    pv_add_file "out $1" "$pv_dir/$1.out"
    [[ -s $pv_dir/$1.err ]] && pv_add_file "err $1" "$pv_dir/$1.err"
    pv_frames+="${pv_boundary}exit $1 $pv_code"$'\n'
    [[ $3 ]] && pv_frames+="${pv_boundary}start $3"$'\n'
    pv_end_turn "$pv_frames"
    pv_files+=("$pv_dir/$1".{in,out,err,pid})
    shift 2
  done
  exec rm -f "${pv_files[@]}"
}

pv_in_this_bash() {
  local pv_script=$2
  set --
  SECONDS=0
  eval "$pv_script"
}

# A variable carries short text without a fork. `read` succeeds when it stops early: at a NUL or at the limit.
pv_add_file() {
  local text
  pv_frames+=$pv_boundary$1$'\n'
  if IFS= read -r -d '' -n 32768 text <"$2"; then
    printf %s "$pv_frames"
    pv_frames=
    cat "$2"
  else
    pv_frames+=$text
  fi
}

# pv_slow ID SCRIPT: in a bash of its own. Its output streams, and ends at a mark, as a child may keep the pipes open.
pv_slow() {
  printf %s "$2" >"$pv_dir/$1.sh" || pv_no_room
  pv_send "start $1"
  exec 4> >(pv_pump "out $1") 5> >(pv_pump "err $1" 4>&-)
  pv_execute "$1" pv_in_new_bash
  pv_code=$?
  : >"$pv_dir/$1.pid"
  pv_send "exit $1 $pv_code"
  printf %s "$pv_end_mark" >&4
  printf %s "$pv_end_mark" >&5
  exec rm -f "$pv_dir/$1".{in,sh,pid}
}

# shellcheck disable=SC2016
pv_in_new_bash() {
  exec "$BASH" --norc -c 'TMPDIR=${1%/*}; IFS= read -r -d "" pv_script <"$1"; set --; eval "$pv_script"' bash "$pv_dir/$1.sh"
}

# Waits for one byte, then passes on what is there without waiting, so a silent command never holds the turn.
pv_pump() {
  local first
  while IFS= read -r -d '' -n 1 first; do
    pv_take_turn
    printf '%s%s\n' "$pv_boundary" "$1"
    if [[ $first ]]; then printf %s "$first"; else printf '\0'; fi
    dd if=/dev/stdin iflag=nonblock bs=64K count=32
    pv_end_turn
  done
}

# pv_lock DESCRIPTION: a holder whose heartbeat keeps moving is alive. One whose heartbeat stands still is about to give up.
# One move proves nothing: when a cut link comes back, the beats of a run that has ended arrive in a burst.
pv_lock() {
  local before now tries holder moves=0
  if [[ ! $pv_locked ]]; then
    exec 8>>"$pv_root/lock"
    read -r before <"$pv_root/heartbeat"
    for ((tries = pv_patience * 3; ; tries--)); do
      flock -w 0.5 8 && break
      pv_beat
      read -r now <"$pv_root/heartbeat"
      [[ $now != "$before" ]] && before=$now && ((moves += 1, tries = pv_patience * 3))
      if ((moves == 3 || tries == 0)); then
        IFS= read -r -d '' holder <"$pv_root/holder"
        exec 8>&-
        pv_send busy "$holder"
        return
      fi
    done
    printf %s "$1" >"$pv_root/holder"
    pv_locked=1
  fi
  pv_send locked
}
