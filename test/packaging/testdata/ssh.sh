start_fleet
for key in host_ed25519:ed25519 host_ecdsa:ecdsa user:ed25519 other:ed25519; do
  ssh-keygen -q -N '' -t "${key#*:}" -f "/srv/${key%:*}"
done
fingerprint() { ssh-keygen -l -f "/srv/$1.pub" | cut -d' ' -f2; }
for user in free asked barred; do
  useradd --create-home --shell /bin/sh $user
  echo "$user:open sesame" | chpasswd
done
cat >/etc/sudoers <<'END'
Defaults logfile=/srv/sudo.log, loglinelen=0, !fqdn
free ALL=(ALL) NOPASSWD: ALL
asked ALL=(ALL) ALL
END
cat >sshd_config <<'END'
ListenAddress 127.0.0.1:2222
HostKey /srv/host_ed25519
HostKey /srv/host_ecdsa
AuthorizedKeysFile /srv/user.pub
END
mkdir /run/sshd
serve 'Server listening' /usr/sbin/sshd -D -e -f /srv/sshd_config
# The user's own settings turn the check of host keys off, which must not count.
printf '%s\n' 'Port 2222' 'IdentityFile /srv/user' 'BatchMode yes' 'StrictHostKeyChecking no' 'NoHostAuthenticationForLocalhost yes' >ssh_config
echo "[127.0.0.1]:2222 $(<host_ed25519.pub)" >'known hosts'
echo "[127.0.0.1]:2222 $(<other.pub)" >changed
boot() { operator bootstrap -F /srv/ssh_config "$@"; }
known=(--known-hosts '/srv/known hosts')
tokens() { operator ca token list | tail -n +2 | wc -l; }
before=$(tokens)

says 1 'host key is not known' boot free@127.0.0.1
says 1 'host key is not known' boot free@127.0.0.1 --known-hosts /srv/changed
says 1 "none of the machine's host keys" boot free@127.0.0.1 --host-key "$(fingerprint other)"
says 1 'becoming root' boot asked@127.0.0.1 "${known[@]}"
says 1 'becoming root' boot barred@127.0.0.1 "${known[@]}"
says 1 'becoming root' boot asked@127.0.0.1 "${known[@]}" --sudo-password <<<wrong
says 0 '' grep -q '1 incorrect password attempt' /srv/sudo.log
# What a machine says cannot drive the operator's terminal.
printf '%s\n' 'printf "\033[31mwelcome\n" >&2' >/home/barred/.ssh-rc
install -D -o barred /home/barred/.ssh-rc /home/barred/.ssh/rc
says 1 welcome boot barred@127.0.0.1 "${known[@]}"
[[ $(</tmp/said) != *$'\e'* ]]
# The same header, for a processor that no machine here has.
head -c 1M /run/test/bunraku >truncated
cp /run/test/bunraku foreign
printf '\x16' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
says 1 'is not a program for Linux on' boot free@127.0.0.1 "${known[@]}" --binary foreign
says 1 'is not a program for Linux on' boot free@127.0.0.1 "${known[@]}" --binary truncated
test ! -e /usr/local/bin/bunraku
# A failed enrolment leaves no settings, and no token.
says 1 'Copied' boot free@127.0.0.1 "${known[@]}" --server 127.0.0.1:1
test ! -e /etc/bunraku/bunraku.conf
is "$before" tokens

lose_node
role="web's \$(reboot) \"tier\""
says 0 'Enrolled' boot free@127.0.0.1 "${known[@]}" --certname web01 --role "$role" --environment staging
cmp /run/test/bunraku /usr/local/bin/bunraku
compiles "staging web01 $role"
is enabled systemctl is-enabled bunraku-agent
says 0 '' systemd-analyze verify /etc/systemd/system/bunraku-agent.service
says 0 '' grep -q COMMAND= /srv/sudo.log
says 1 '' grep -r 'bk1\.' /srv/sudo.log /etc/bunraku /var/lib/bunraku

says 1 'has enrolled already' boot root@127.0.0.1 "${known[@]}" --certname web02
compiles "staging web01 $role"

# Neither a rebuild that cannot reach the bus nor a name that is not its own locks the node out.
says 1 'enrolling web01' boot free@127.0.0.1 "${known[@]}" --certname web01 --rebuild --server 127.0.0.1:1
says 1 'is the identity of web01, not web02' /usr/local/bin/bunraku agent configure --certname web02
compiles "staging web01 $role"

# The node is lost, and another machine takes its name. The key that is named is not the one that ssh prefers.
cp -a /var/lib/bunraku old
lose_node
says 1 'the name web01 is taken' boot asked@127.0.0.1 "${known[@]}" --certname web01
says 1 'host key is not known' boot asked@127.0.0.1 --certname web01 --rebuild
says 0 valid operator ca list web01
says 0 'Enrolled' boot asked@127.0.0.1 --host-key "$(fingerprint host_ecdsa)" --sudo-password --no-start \
  --certname web01 --role db --rebuild <<<'open sesame'
compiles 'production web01 db'
test ! -e /etc/systemd/system/bunraku-agent.service
says 1 refuse /run/test/bunraku agent --test --vardir /srv/old

# A password that sudo does not want does no harm, and nor does a certificate that is to be replaced.
says 0 'Enrolled' boot free@127.0.0.1 --host-key "$(fingerprint host_ed25519)" --sudo-password \
  --certname web01 --role again --environment staging --rebuild <<<'not needed'
compiles 'staging web01 again'
