start_fleet
serve 'Serving HTTP' python3 -u -m http.server --bind 127.0.0.1 --directory /srv/dist 8000
binary=bunraku_1.2.3-rc1_linux_$arch
sum() { awk -v name="$1" '$2 == name { print $1 }' dist/SHA256SUMS; }
# text FORMAT FILE DIGEST FLAG... prints text whose URL needs quoting.
text() { operator bootstrap --print "$1" --url "http://127.0.0.1:8000/$2?a='b'&c=\$(d)\\n#%25" --sha256 "$3" "${@:4}" >text; }

# Each of these does with the text what its installer does.
cloud_init() {
  is '#cloud-config' head -1 text
  ruby -ryaml -e '
    config = YAML.safe_load_file("text")
    config["write_files"].each { |f| File.write(f["path"], f["content"], perm: f["permissions"].to_i(8)) }
    config["runcmd"].each { |words| system(*words) or exit 1 }'
}
kickstart() {
  is '%post --interpreter=/bin/sh --erroronfail' head -1 text
  sed -n '2,${/^%end/q;p}' text >post
  sh post
}
preseed() {
  debconf-set-selections text
  ln -sfn / /target
  printf '#!/bin/sh\nexec chroot /target "$@"\n' >/usr/bin/in-target
  chmod +x /usr/bin/in-target
  sh -c "$(echo get preseed/late_command | debconf-communicate | cut -c 3-)"
}

for format in cloud-init kickstart preseed; do
  lose_node
  text $format "$binary" "$(sum "$binary.deb")"
  says 1 'does not have the SHA-256' ${format/-/_}
  is '' find /usr/local/bin -name '*bunraku*'

  text $format "$binary" "$(sum "$binary")" --certname web01 --rebuild --role "by $format" --environment staging
  says 0 '' ${format/-/_}
  is 600 stat -c %a /var/lib/bunraku/ssl/token
  is enabled systemctl is-enabled bunraku-agent
  compiles "staging web01 by $format"
  is '' find /var/lib/bunraku/ssl/token /run/bunraku* /root/bunraku*
done

# The token works once.
lose_node
says 0 '' preseed
says 1 'is taken' /usr/local/bin/bunraku agent --test

# A package brings its own unit. The node cannot give itself an environment, even by its certificate.
lose_node
mkdir -p /etc/puppetlabs/puppet
echo 'extension_requests: {pp_environment: staging, pp_role: chosen}' >/etc/puppetlabs/puppet/csr_attributes.yaml
text cloud-init "$binary.deb" "$(sum "$binary.deb")" --role given
says 0 '' cloud_init
test ! -e /etc/systemd/system/bunraku-agent.service
is enabled systemctl is-enabled bunraku-agent
compiles 'production node1 given'

# Mistakes are found before anything is revoked.
says 1 'give --sha256' operator bootstrap --print kickstart --url http://127.0.0.1:8000/x --certname node1 --rebuild
says 1 'there is no format' operator bootstrap --print ignition --certname node1 --rebuild
says 1 'cannot name an environment' operator bootstrap --print kickstart --environment ../x --certname node1 --rebuild
says 0 valid operator ca list node1
