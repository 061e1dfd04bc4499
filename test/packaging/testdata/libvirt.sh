# The real libvirtd starts QEMU, which emulates a machine with a boot sector for its image. cloud-init reads that machine's seed here.
mkdir -p /dev/pts /dev/shm /etc/libvirt /var/log/libvirt /srv/pool
mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
ln -s pts/ptmx /dev/ptmx
cat >/etc/libvirt/qemu.conf <<'END'
user = "root"
group = "root"
security_driver = "none"
cgroup_controllers = []
namespaces = []
remember_owner = 0
stdio_handler = "file"
END
printf '%s\n' 'auth_unix_rw = "none"' 'auth_unix_ro = "none"' >/etc/libvirt/libvirtd.conf
grep -q '^libvirt-qemu:' /etc/passwd || useradd --system --user-group libvirt-qemu
libvirtd --daemon
export LIBVIRT_DEFAULT_URI=qemu:///system
make_disk raw
qemu-img convert -O qcow2 raw pool/base.qcow2
virsh pool-define-as default dir --target /srv/pool
virsh pool-start default
start_fleet
serve_binary

profile() {
  printf '%s\n' '[profile small]' 'provider = libvirt' "image = $1" 'size = 128M' 'cpus = 2' 'disk = 1G' "network = $2" \
    "url = $url" "sha256 = $sha256" >bunraku.conf
}
create() { operator machine create "$1" --config bunraku.conf --profile small --role web "${@:2}"; }
destroy() { operator machine destroy "$1" --config bunraku.conf --yes; }

profile absent.qcow2 type=user
says 1 'absent.qcow2' create web01.example.com
is '' eval "operator ca token list | grep web01"

# This attempt leaves volumes behind, which the next one takes up.
profile base.qcow2 colour=red
says 1 'virt-install failed' create web01.example.com
profile base.qcow2 type=user
says 0 'is the instance' create web01.example.com --timeout 0
id=$(listed web01.example.com instance)
is running virsh -q domstate "$id"
says 0 'backing file: /srv/pool/base.qcow2' qemu-img info --force-share "pool/bunraku-$id.qcow2"
is 600 stat -c %a "pool/bunraku-$id-seed.iso"
says 0 "Volume id    : 'cidata'" xorriso -indev "pool/bunraku-$id-seed.iso" -osirrox on -extract / /srv/seed

create web01.example.com >created 2>&1 &
creating=$!
boot_with_cloud_init seed
wait $creating || { cat created >&2; exit 1; }
is 'production web01.example.com web' cat /srv/compiled
is web01 hostname
is "$id" virsh -q list --all --uuid

virsh desc "$id" --live --config 'mine now'
says 1 'does not carry the mark' destroy web01.example.com
virsh desc "$id" --live --config "bunraku:machine=$id"
says 0 Destroyed destroy web01.example.com
is '' virsh -q list --all --uuid
is base.qcow2 ls pool
is '[]' operator nodes --json

# A domain that someone else has made keeps its name, and is left alone.
virt-install --name theirs --memory 128 --disk none --network none --os-variant generic --graphics none --boot hd --import --noreboot --noautoconsole
says 1 'already in use' create theirs
says 0 Destroyed destroy theirs
is theirs virsh -q list --all --name
is base.qcow2 ls pool
