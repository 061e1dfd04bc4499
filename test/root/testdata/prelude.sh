# Runs in the throwaway root before each scenario, which starts in the empty directory /srv/t.
set -e
TOOL=/run/test/bunraku LOG=/run/test/console REPORT=/run/test/report.yaml

# The same six accounts on every machine.
rm -rf /etc/{passwd,shadow,group,gshadow,resolv.conf,facter,puppetlabs,skel}
while read -r name id home; do
  echo "$name:x:$id:$id::$home:/bin/sh" >>/etc/passwd
  echo "$name:*:19000:0:99999:7:::" >>/etc/shadow
  echo "$name:x:$id:" >>/etc/group
  echo "$name:*::" >>/etc/gshadow
done <<'END'
root 0 /root
daemon 1 /nonexistent
bin 2 /nonexistent
www-data 33 /nonexistent
_apt 42 /nonexistent
nobody 65534 /nonexistent
END
printf '%s: files\n' passwd group shadow gshadow hosts >/etc/nsswitch.conf
rm -f /etc/hosts
printf '127.0.0.1 localhost\n127.0.1.1 node1.example.test node1\n' >/etc/hosts
mkdir /etc/skel /srv/t /srv/modules
cd /srv/t
set +e

# apply [FLAG...] <MANIFEST prints the exit status and a digest of the report. What the run printed is left in $LOG.
apply() {
  cat >/srv/site.pp
  again "$@"
}

# again [FLAG...] applies the same manifest again.
again() {
  rm -f $REPORT
  $TOOL apply --detailed-exitcodes --lastrunreport $REPORT --modulepath /srv/modules "$@" /srv/site.pp </dev/null >$LOG 2>&1
  echo "exit $?"
  cat $LOG >&2
  if [ -f $REPORT ]; then echo "@report $(base64 -w0 $REPORT)"; fi
}

# twice [FLAG...] <MANIFEST shows whether a run converges.
twice() {
  apply "$@"
  again "$@"
}

# put PATH [LINE...] writes a file from the lines, or else from standard input.
put() {
  local path=$1
  shift
  mkdir -p "${path%/*}"
  if (($#)); then printf '%s\n' "$@"; else cat; fi >"$path"
}

# batched PROGRAM FOLDER... <MANIFEST applies a manifest with a call for each package and then, from the same start, with
# batches. The folders hold all that it changes. It prints the second run, the names in each call of PROGRAM that
# installed, and how the runs' events and the output of `outcome` differ, which they should not.
batched() {
  local program=$1 mode dir
  cat >/srv/site.pp
  put /srv/spies/$program '#!/bin/sh' 'echo "$*" >>/srv/calls' "exec /usr/bin/$program \"\$@\""
  chmod +x /srv/spies/$program
  tar -cPf /srv/start.tar "${@:2}"
  for mode in true false; do
    for dir in "${@:2}"; do find $dir -mindepth 1 -delete; done
    tar -xPf /srv/start.tar; : >/srv/calls
    PATH=/srv/spies:$PATH again --vardir /srv/var-$mode --no-package-batches=$mode >/srv/printed
    # Of a failure's message, the command and its status count. Its output depends on how far the package had got.
    { head -1 /srv/printed; sed -n '/^resource_statuses:/,$p' $REPORT | grep -vE '^ *(evaluation_)?time:' | sed 's/\( ended with status [0-9]*\).*/\1/'; outcome; } >/srv/$mode
  done
  cat /srv/printed
  grep -vE -e '--(simulate|assumeno|dry-run)' /srv/calls | sed -nE 's/.*\binstall( --[a-z-]*)* /call: /p'
  diff /srv/true /srv/false | grep '^[<>]'
}

# $GATE is a line for a script. The first time, it waits at a gate, and then prints more than a pipe holds.
GATE='if rm /srv/gate/closed 2>/dev/null; then echo >/srv/gate/reached; read -r line </srv/gate/open; seq 30000 || exit 1; fi'

# apply_to_gate starts to apply /srv/site.pp as the leader $run of a process group, and returns when $GATE is reached.
apply_to_gate() {
  mkdir -p /srv/gate; touch /srv/gate/closed; mkfifo /srv/gate/{reached,open,log}
  set -m
  $TOOL apply --lastrunreport $REPORT --modulepath /srv/modules /srv/site.pp >/srv/gate/log 2>&1 &
  run=$!
  set +m
  exec {gate_log}</srv/gate/log
  read -r </srv/gate/reached
}

# stop_at_gate SIGNAL signals the run's whole group at the gate, and opens that once the run has said that it will wait.
stop_at_gate() {
  apply_to_gate
  kill -$1 -- -$run
  grep -m1 'the run stops once' <&$gate_log >&2
  open_gate
}

# open_gate lets the run go on, and prints how it ended.
open_gate() {
  echo >/srv/gate/open
  cat <&$gate_log >&2
  wait $run; echo "exit $?"
  echo "@report $(base64 -w0 $REPORT)"
}
