# Makes a throwaway root and runs a script in it. It must be the first process of new namespaces.
# Arguments: an empty directory, the binary under test, and the text of the script.
set -eu
[ $$ = 1 ]
umask 022
scratch=$1 root=$1/root

# The root is an overlay of the real one, and all that is written to it stays in memory.
mount -t tmpfs tmpfs "$scratch"
mkdir "$scratch"/{changes,work,root}
mount -t overlay -o "lowerdir=/,upperdir=$scratch/changes,workdir=$scratch/work" overlay "$root"
for dir in dev home root run srv; do mount -t tmpfs -o mode=755 tmpfs "$root/$dir"; done
mount -t tmpfs tmpfs "$root/tmp"

# The kernel's settings can be read and not written, and there are only harmless devices.
mount -t proc proc "$root/proc"
mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
mount -t sysfs -o ro sysfs "$root/sys"
for device in null zero full random urandom; do
  touch "$root/dev/$device"
  mount --bind "/dev/$device" "$root/dev/$device"
done
ln -s /proc/self/fd "$root/dev/fd"
cp -P /dev/stdin /dev/stdout /dev/stderr "$root/dev"

ip link set lo up
hostname node1
mkdir "$root"/run/{lock,test}
touch "$root/run/test/bunraku"
mount --bind -o ro "$2" "$root/run/test/bunraku"
printf %s "$3" >"$root/run/test/script"
exec chroot "$root" bash /run/test/script
