# QEMU is on a tap device in this test's own network, where dnsmasq sends its iPXE to the netboot service.
mkdir /dev/net
mknod /dev/net/tun c 10 200
ip tuntap add boot0 mode tap
ip address add 10.0.0.1/24 dev boot0
ip link set boot0 up
# Those of the lines in docs/guides/netboot.md that concern a machine which already runs iPXE.
cat >dnsmasq.conf <<'END'
dhcp-range=10.0.0.100,10.0.0.200,12h
dhcp-userclass=set:ipxe,iPXE
dhcp-boot=tag:ipxe,http://10.0.0.1:8150/boot.ipxe
END
# The installer stops to ask for a name server unless it is given one, though it has no name to look up.
dnsmasq --conf-file=dnsmasq.conf --port=0 --dhcp-option=option:dns-server,10.0.0.1 --interface=boot0 --dhcp-leasefile=/srv/leases --no-ping --user=root
serve 'Serving HTTP' python3 -u -m http.server --bind 10.0.0.1 --directory /usr/lib/debian-installer/images/12/amd64/text/debian-installer/amd64 8080
serve_binary
echo 'machines: []' >policy.yaml
start_fleet --netboot 10.0.0.1:8150 --netboot-policy /srv/policy.yaml

mac=52:54:00:12:34:56 serial='A&mac=1 ${ip} || shell #'
make_disk disk.img
# boot returns once the machine has turned itself off. Only its network card is in the order of booting.
boot() {
  timeout 12m qemu-system-x86_64 -accel tcg -m 1024 -nodefaults -vga std -display none -no-reboot -boot order=n,strict=on \
    -uuid 11111111-2222-3333-4444-555555555555 -smbios "type=1,manufacturer=Acme Inc.,product=R1,serial=$serial" \
    -netdev tap,id=boot,ifname=boot0,script=no,downscript=no -device virtio-net-pci,netdev=boot,mac=$mac \
    -drive file=disk.img,format=raw,if=virtio -device isa-debug-exit,iobase=0xf4 -serial file:console -serial file:sent
}

says 1 '' boot
is disk cat console
is seen listed $mac state
is "$serial" listed $mac hardware.serial
is 'Acme Inc.' listed $mac hardware.vendor
is 11111111-2222-3333-4444-555555555555 listed $mac hardware.uuid

# Once the installer has read its preseed, it sends the test its host name and the command that it would end with, and stops.
cat >debian.cfg <<'END'
d-i preseed/early_command string (hostname; debconf-get preseed/late_command; sleep 2) >/dev/ttyS1; poweroff -f
END
cat >policy.yaml <<END
installers:
  debian12:
    kernel: http://10.0.0.1:8080/linux
    initrd: http://10.0.0.1:8080/initrd.gz
    arguments: console=ttyS0
    preseed: debian.cfg
    url: $url
    sha256: $sha256
machines:
  - {match: {serial: '$serial'}, installer: debian12, name: db01.example.com, role: db}
END
boot || { tail -c 3000 console >&2; exit 1; }
is installing listed db01.example.com state
is db01 eval "head -1 sent | tr -d '\r'"

# The installed system is this root.
ln -sfn / /target
printf '#!/bin/sh\nexec chroot /target "$@"\n' >/usr/bin/in-target
chmod +x /usr/bin/in-target
sh -c "$(tail -n +2 sent | tr -d '\r')"
compiles 'production db01.example.com db'
is enrolled listed db01.example.com state

says 1 '' boot
is disk cat console
