package core

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/remotefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// sectorSize is the unit of the sizes in /sys/block.
	sectorSize = 512
	// A dead network file system must not hold the facts up for longer than this.
	statTimeout = 2 * time.Second
)

func resolveDisks(ctx context.Context, m *machine, facts *value.Hash) {
	disks := value.NewHash(2)
	partitions := value.NewHash(4)
	addPartition := func(device, dir string) *value.Hash {
		details := value.NewHash(8)
		putSize(details, "size", deviceSize(m, dir))
		partitions.Put(device, details)
		return details
	}
	devices := m.list("/sys/block")
	for _, name := range devices {
		switch dir := "/sys/block/" + name; {
		case m.has(dir + "/device"):
			disks.Put(name, describeDisk(m, dir))
			for _, child := range m.list(dir) {
				if strings.HasPrefix(child, name) {
					addPartition("/dev/"+child, dir+"/"+child)
				}
			}
		case m.has(dir + "/dm"):
			mappedName := cmp.Or(m.read(dir+"/dm/name"), name)
			addPartition("/dev/mapper/"+mappedName, dir)
		case m.has(dir + "/loop"):
			details := addPartition("/dev/"+name, dir)
			putTexts(details, "backing_file", m.read(dir+"/loop/backing_file"))
		}
	}
	putHash(facts, "disks", disks)
	if len(devices) > 0 {
		describePartitions(ctx, m, partitions)
		facts.Put("partitions", partitions)
	}
}

// deviceSize returns the size in bytes of the block device that has this folder in /sys.
func deviceSize(m *machine, dir string) int64 { return number(m.read(dir+"/size")) * sectorSize }

func describeDisk(m *machine, dir string) *value.Hash {
	// udev knows the identifiers of more kinds of disk than the kernel shows.
	udevRecord := m.read("/run/udev/data/b" + m.read(dir+"/dev"))
	udev := settings(strings.ReplaceAll(udevRecord, "E:", ""))
	serial := cmp.Or(udev["ID_SERIAL_SHORT"], m.read(dir+"/device/serial"))
	disk := texts("model", m.read(dir+"/device/model"), "serial", serial)
	putSize(disk, "size", deviceSize(m, dir))
	typeByRotational := map[string]string{"0": "ssd", "1": "hdd"}
	putTexts(disk,
		"type", typeByRotational[m.read(dir+"/queue/rotational")],
		"vendor", m.read(dir+"/device/vendor"),
		"wwn", cmp.Or(udev["ID_WWN_WITH_EXTENSION"], udev["ID_WWN"]),
	)
	return disk
}

func describePartitions(ctx context.Context, m *machine, partitions *value.Hash) {
	if partitions.Len() == 0 {
		return
	}
	for block := range strings.SplitSeq(m.run(ctx, "blkid", "-o", "export"), "\n\n") {
		about := settings(strings.ReplaceAll(block, `\ `, " "))
		if details, known := partitions.Lookup(about["DEVNAME"]); known {
			putTexts(details.(*value.Hash), "filesystem", about["TYPE"], "label", about["LABEL"],
				"partlabel", about["PARTLABEL"], "partuuid", about["PARTUUID"], "uuid", about["UUID"])
		}
	}
	for _, mount := range mounts(m) {
		found, known := partitions.Lookup(mount.device)
		if !known {
			continue
		}
		// A partition that is mounted several times keeps its first mount point.
		details := found.(*value.Hash)
		if value.IsUndef(Dig(details, "mount")) {
			putTexts(details, "mount", mount.path)
		}
	}
}

type mount struct{ device, path, filesystem, options string }

// mounts lists the mounted file systems. It leaves out the kernel's own file systems, and autofs points, since
// looking at one would mount it.
func mounts(m *machine) []mount {
	var all []mount
	for line := range strings.Lines(m.read("/proc/self/mounts")) {
		words := strings.Split(strings.TrimSpace(line), " ")
		if len(words) < 4 {
			continue
		}
		entry := mount{device: words[0], path: unescapeMountPoint(words[1]), filesystem: words[2], options: words[3]}
		isKernels := strings.HasPrefix(entry.path, "/proc") || strings.HasPrefix(entry.path, "/sys")
		if entry.filesystem == "autofs" || (isKernels && entry.filesystem != "tmpfs") {
			continue
		}
		// The real device behind /dev/root is named on the kernel's command line.
		if entry.device == "/dev/root" {
			commandLine := settings(strings.ReplaceAll(m.read("/proc/cmdline"), " ", "\n"))
			if named := commandLine["root"]; strings.HasPrefix(named, "/") {
				entry.device = named
			}
		}
		all = append(all, entry)
	}
	return all
}

func markSizesUnknown(point *value.Hash, path string) {
	cause := "the file system did not answer within " + statTimeout.String()
	for _, name := range []string{"available", "available_bytes", "capacity", "size", "size_bytes", "used", "used_bytes"} {
		point.Put(name, value.Unknown{Fact: "mountpoints." + path + "." + name, Cause: cause})
	}
}

func unescapeMountPoint(word string) string {
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(word)
}

// dependsOnServer reports whether a path lies on or below a network file system.
func dependsOnServer(path string, remote []mount) bool {
	return slices.ContainsFunc(remote, func(above mount) bool {
		return path == above.path || strings.HasPrefix(path, above.path+"/")
	})
}

// measure returns the space of the file system at a path, or nil if it does not answer
// in time. If it answers with an error, all the sizes are 0.
func measure(ctx context.Context, path string, isRemote bool) *remotefs.Space {
	if isRemote {
		space, err := remotefs.Ask(ctx, path, statTimeout)
		if err == nil {
			return &space
		}
		if errors.Is(err, remotefs.ErrNoAnswer) || ctx.Err() != nil {
			return nil
		}
	}
	answer := make(chan remotefs.Space, 1)
	go func() { answer <- spaceOf(path) }()
	select {
	case space := <-answer:
		return &space
	case <-time.After(statTimeout):
		return nil
	}
}

func resolveMountpoints(ctx context.Context, m *machine, facts *value.Hash) {
	if m.skipsMountpoints {
		return
	}
	all := mounts(m)
	isLocal := func(each mount) bool { return !remotefs.IsRemote(each.filesystem) }
	remote := slices.DeleteFunc(slices.Clone(all), isLocal)
	spaces := make([]*remotefs.Space, len(all))
	var measuring sync.WaitGroup
	for i, mount := range all {
		isRemote := dependsOnServer(mount.path, remote)
		measuring.Go(func() { spaces[i] = measure(ctx, m.root+mount.path, isRemote) })
	}
	measuring.Wait()
	points := value.NewHash(len(all))
	for i, mount := range all {
		space := cmp.Or(spaces[i], &remotefs.Space{})
		point := value.NewHash(10)
		putSize(point, "available", space.Available)
		point.Put("capacity", capacity(space.Used, space.Used+space.Available))
		putTexts(point, "device", mount.device, "filesystem", mount.filesystem)
		options := strings.Split(mount.options, ",")
		point.Put("options", value.Strings(options...))
		putSize(point, "size", space.Size)
		putSize(point, "used", space.Used)
		points.Put(mount.path, point)
		if spaces[i] == nil {
			markSizesUnknown(point, mount.path)
		}
	}
	putHash(facts, "mountpoints", points)
}

func resolveFilesystems(_ context.Context, m *machine, facts *value.Hash) {
	var filesystems []string
	for line := range strings.Lines(m.read("/proc/filesystems")) {
		// A file system that needs no device has the word "nodev" before its name, and is left out.
		if words := strings.Fields(line); len(words) == 1 && words[0] != "fuseblk" {
			filesystems = append(filesystems, words[0])
		}
	}
	slices.Sort(filesystems)
	putTexts(facts, "filesystems", strings.Join(filesystems, ","))
}
