# Functions for the tests of `bunraku machine` and netboot.

# serve_binary sets $url and $sha256, with which a new machine downloads Bunraku.
serve_binary() {
  serve 'Serving HTTP' python3 -u -m http.server --bind 127.0.0.1 --directory /run/test 8000
  url=http://127.0.0.1:8000/bunraku
  sha256=$(sha256sum </run/test/bunraku | cut -c 1-64)
}

# listed NAME FIELD prints a field of the machine with a name or a MAC address.
listed() { operator machine list --json | jq -r --arg id "$1" ".[] | select(.name == \$id or .hardware.mac == \$id) | .$2"; }

# boot_with_cloud_init FOLDER has Debian's cloud-init act on the user-data and meta-data in a folder, and then starts the agent.
boot_with_cloud_init() {
  dpkg-deb --fsys-tarfile /opt/bunraku-test/cloud-init.deb | tar -x --keep-directory-symlink -C /
  # It asks no metadata service, and leaves out the modules that would look at disks.
  cat >/etc/cloud/cloud.cfg.d/99-test.cfg <<'END'
datasource_list: [NoCloud]
network: {config: disabled}
cloud_init_modules: [write-files, set_hostname]
cloud_config_modules: [runcmd]
cloud_final_modules: [scripts-user]
END
  mkdir -p /var/lib/cloud/seed
  cp -r "$1" /var/lib/cloud/seed/nocloud
  says 0 'Valid cloud-config' cloud-init schema --config-file "$1/user-data"
  cloud-init init --local
  cloud-init init
  cloud-init modules --mode config
  cloud-init modules --mode final
  is 'DataSourceNoCloud []' jq -r '.v1 | (.datasource | split(" ")[0]) + " " + (.errors | tostring)' /var/lib/cloud/data/result.json
  is '' grep -l 'bk1\.' /var/log/cloud-init.log /var/log/cloud-init-output.log
  # No systemd runs here, so the test starts what the unit would.
  is enabled systemctl is-enabled bunraku-agent
  /usr/local/bin/bunraku agent &
}

# make_disk FILE makes a disk whose boot sector writes "disk" to the serial port, and then has QEMU exit with 1 if it can.
make_disk() {
  truncate -s 1M "$1"
  # mov dx,0x3f8; for each letter, mov al and out dx; out 0xf4 of 0; cli; hlt
  printf '\xba\xf8\x03\xb0d\xee\xb0i\xee\xb0s\xee\xb0k\xee\xb0\x00\xe6\xf4\xfa\xf4' | dd of="$1" conv=notrunc status=none
  printf '\x55\xaa' | dd of="$1" bs=1 seek=510 conv=notrunc status=none
}

