put() { mkdir -p "${1%/*}"; printf '%s\n' "${@:2}" >"$1"; }
TOOL=/run/test/bunraku
# The end of the script waits for systemd, and must not wait for the server.
start_fleet; disown -a
mkdir t repo; cd t
set +Eeuo pipefail; trap - ERR
# BOOT
boot
set -Eeuo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2; inside journalctl --no-pager >&2' ERR
cd /srv

# dpkg knows only this test's packages. The later releases are the real one with another number.
rm -rf /etc/apt /etc/dpkg/dpkg.cfg.d/* /var/lib/dpkg/* /var/lib/apt/lists/*
mkdir -p /etc/apt/{apt.conf.d,preferences.d} /var/lib/dpkg/{info,updates}; touch /var/lib/dpkg/status
put /etc/apt/sources.list 'deb [trusted=yes] file:/srv/repo ./'
publish() {
  local file=repo/$2.deb
  dpkg-deb -Znone --build "$1" "$file"
  printf '%s\n' "$(<"$1/DEBIAN/control")" "Filename: ./$2.deb" "Size: $(wc -c <"$file")" "SHA256: $(sha256sum "$file" | head -c64)" '' >>repo/Packages
}
dpkg-deb --raw-extract dist/*.deb release
sed -i '/^Depends:/d' release/DEBIAN/control
for version in 1 2 3; do
  sed -i "s/^Version:.*/Version: $version/" release/DEBIAN/control
  if ((version == 3)); then echo 'systemctl restart bunraku-agent' >>release/DEBIAN/postinst; fi
  publish release bunraku$version
done
put slow/DEBIAN/control 'Package: slow' 'Version: 1' 'Architecture: all' 'Maintainer: nobody' 'Description: test'
put slow/DEBIAN/postinst '#!/bin/sh' 'echo >/srv/reached; read -r line </srv/open'
chmod 755 slow/DEBIAN/postinst; mkfifo reached open starts
publish slow slow
apt-get -qq update
inside dpkg --install /srv/repo/bunraku1.deb

# Each start of the unit is written to a pipe.
exec {starts}<>starts
put /etc/systemd/system/bunraku-agent.service.d/count.conf '[Service]' 'ExecStartPost=/bin/sh -c "echo >/srv/starts"'
systemctl daemon-reload
put /etc/bunraku/bunraku.conf '[agent]' 'certname = node1' 'runinterval = never'
operator ca token create | awk '{ print $NF }' | bunraku agent configure --server 127.0.0.1:4222 --token - --enrol
systemctl start bunraku-agent
read -r -u $starts

# deploy NAME CODE has the agent apply the code and then make a file, in one run that succeeds.
deploy() {
  echo "$2 -> file { '/srv/$1': ensure => file }" >code/environments/production/manifests/site.pp
  says 0 '1 changed' operator run node1 --wait 2m
  test -e "$1"
}
# restarted_once waits for the new agent, which must find nothing left to do.
restarted_once() {
  read -r -u $starts
  says 0 '1 unchanged' operator run node1 --wait 2m
  if read -t 0 -u $starts; then echo 'the agent was restarted again' >&2; exit 1; fi
}

deploy by-service "file { '/srv/a': content => 'a' } ~> service { 'bunraku-agent': ensure => running }"
restarted_once

put /srv/restart-agent '#!/bin/sh' 'systemctl restart bunraku-agent' 'echo restarted' 'echo >/srv/reached'; chmod +x restart-agent
deploy by-script "file { '/srv/b': content => 'b' } ~> exec { '/srv/restart-agent': refreshonly => true }"
read -r <reached
restarted_once

deploy by-upgrade "package { 'bunraku': ensure => '2' } ~> exec { '/bin/systemctl restart bunraku-agent': refreshonly => true }"
restarted_once

deploy by-postinst "package { 'bunraku': ensure => '3' }"
restarted_once
is '3 install ok installed' dpkg-query -W -f '${Version} ${Status}' bunraku

# An operator's stop waits for apt, and skips the rest.
echo "package { 'slow': } -> file { '/srv/skipped': ensure => file }" >code/environments/production/manifests/site.pp
operator run node1 --wait 2m &
job=$!
read -r <reached
systemctl stop bunraku-agent &
stop=$!
grep -m1 'the run stops once apt-get has finished' < <(inside journalctl --follow --lines=all --unit=bunraku-agent)
echo >open
wait $stop
is 'install ok installed' dpkg-query -W -f '${Status}' slow
is inactive systemctl is-active bunraku-agent
wait $job || true
test ! -e skipped

# A catalog that stops the agent is applied to its end too.
systemctl start bunraku-agent
read -r -u $starts
deploy by-stop "service { 'bunraku-agent': ensure => stopped }"
systemctl stop bunraku-agent
is inactive systemctl is-active bunraku-agent
