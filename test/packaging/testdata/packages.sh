(cd dist && sha256sum --quiet --check SHA256SUMS)
package=dist/bunraku_1.2.3-rc1_linux_$arch

quickstart() {
  rm -rf /tmp/state
  says 0 '' setpriv --reuid nobody --regid nogroup --clear-groups bunraku dev /usr/share/bunraku/quickstart --apply --once --state-dir /tmp/state
  test -s /tmp/state/nodes/node1/root/etc/motd
}

says 0 '' dpkg --install "$package.deb"
is '1.2.3~rc1' dpkg-query -W -f '${Version}' bunraku
is "bunraku v1.2.3-rc1 linux/$arch" bunraku version
quickstart
is $'disabled\ndisabled' systemctl is-enabled bunraku-agent bunraku-server
says 0 '' systemd-analyze verify /usr/lib/systemd/system/bunraku-{agent,server}.service
says 0 __start_bunraku bash -c '. /usr/share/bash-completion/completions/bunraku; complete -p bunraku'

# The server runs as its unit has it, and an agent joins it from the same machine.
serve 'INF ready' setpriv --reuid bunraku --regid bunraku --clear-groups bunraku server \
  --listen 127.0.0.1:4222 --advertise 127.0.0.1 --console-listen 127.0.0.1:0
install -m 600 -o bunraku /dev/null /etc/bunraku/bunraku.conf
bunraku ca token create | awk '{ print $NF }' | bunraku agent configure --server 127.0.0.1:4222 --token - --enrol
is 'bunraku 600' stat -c '%U %a' /etc/bunraku/bunraku.conf
says 0 node1 bunraku ca list --all

# An upgrade keeps the units enabled. Removing the package disables them, and keeps the keys.
systemctl --quiet enable bunraku-agent
says 0 '' dpkg --install "$package.deb"
is enabled systemctl is-enabled bunraku-agent
says 0 '' dpkg --purge bunraku
test ! -e /usr/bin/bunraku
test ! -L /etc/systemd/system/multi-user.target.wants/bunraku-agent.service
test -s /var/lib/bunraku/server/ca/authorities.json

# This root's rpm database is empty, and so knows of no shell.
says 0 '' rpm --install --nodeps "$package.rpm"
is '1.2.3~rc1' rpm --query --queryformat '%{VERSION}' bunraku
quickstart
says 0 '' rpm --erase bunraku
test ! -e /usr/bin/bunraku
