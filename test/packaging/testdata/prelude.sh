set -Eeuo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
mkdir /srv/dist
tar -x -C /srv/dist
chmod 755 /srv/dist
exec </dev/null
cd /srv
rm -rf /etc/bunraku /var/lib/bunraku /usr/bin/bunraku /usr/local/bin/bunraku /etc/puppet /etc/puppetlabs
echo '127.0.0.1 localhost node1' >/etc/hosts

# is WANT COMMAND... checks all that a command prints.
is() {
  local got
  got=$("${@:2}") || true
  [[ $got == "$1" ]] || { echo "${*:2}: got '$got', want '$1'" >&2; exit 1; }
}

# says STATUS TEXT COMMAND... checks how a command ends, and a part of what it prints.
says() {
  local status=0
  "${@:3}" >/tmp/said 2>&1 || status=$?
  [[ $status == "$1" && $(</tmp/said) == *"$2"* ]] ||
    { printf '%s: status %s, want %s and "%s" in:\n%s\n' "${*:3}" $status "$1" "$2" "$(</tmp/said)" >&2; exit 1; }
}

# serve TEXT COMMAND... starts a server, and returns once it has printed the text.
serve() {
  local fifo line log
  fifo=$(mktemp -u)
  mkfifo "$fifo"
  "${@:2}" >"$fifo" 2>&1 &
  exec {log}<"$fifo"
  while read -r -u $log line; do
    echo "$line" >&2
    [[ $line != *"$1"* ]] || { cat <&$log >&2 & return; }
  done
  return 1
}

operator() { /run/test/bunraku "$@" --credentials /srv/server/admin.pem; }

# start_fleet [FLAG...] starts a server that lets no agent choose its environment. Each writes down what was compiled.
start_fleet() {
  for name in production staging; do
    mkdir -p code/environments/$name/manifests
    cat >code/environments/$name/manifests/site.pp <<END
file { '/srv/compiled': content => "$name \${trusted['certname']} \${trusted['extensions']['pp_role']}" }
END
  done
  serve 'INF ready' /run/test/bunraku server --config /dev/null --confdir /srv --codedir /srv/code --datadir /srv/server \
    --listen 127.0.0.1:4222 --advertise 127.0.0.1 --console-listen 127.0.0.1:0 --allow-agent-environment=false "$@"
}

# compiles WANT has the node do a run, from nothing but its own settings.
compiles() {
  rm -f /srv/compiled
  says 2 '' env PATH=/usr/local/bin:"$PATH" bunraku agent --test
  is "$1" cat /srv/compiled
}

# lose_node leaves the machine as if it were new.
lose_node() {
  rm -rf /etc/bunraku /var/lib/bunraku /usr/local/bin/bunraku /etc/systemd/system/{,*/}bunraku-agent.service
}

