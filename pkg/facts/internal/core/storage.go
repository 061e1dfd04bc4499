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
	sectorSize = 512
	// A dead network file system must not hold the facts up for longer than this.
	statTimeout = 2 * time.Second
)

func resolveDisks(ctx context.Context, m *machine, facts *value.Hash) {
	disks, partitions := value.NewHash(2), value.NewHash(4)
	partition := func(device, dir string) *value.Hash {
		details := putSize(value.NewHash(8), "size", number(m.read(dir+"/size"))*sectorSize)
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
					partition("/dev/"+child, dir+"/"+child)
				}
			}
		case m.has(dir + "/dm"):
			partition("/dev/mapper/"+cmp.Or(m.read(dir+"/dm/name"), name), dir)
		case m.has(dir + "/loop"):
			putTexts(partition("/dev/"+name, dir), "backing_file", m.read(dir+"/loop/backing_file"))
		}
	}
	putHash(facts, "disks", disks)
	if len(devices) > 0 {
		describePartitions(ctx, m, partitions)
		facts.Put("partitions", partitions)
	}
}

func describeDisk(m *machine, dir string) *value.Hash {
	// udev knows the identifiers of more kinds of disk than the kernel shows.
	udev := settings(strings.ReplaceAll(m.read("/run/udev/data/b"+m.read(dir+"/dev")), "E:", ""))
	disk := texts("model", m.read(dir+"/device/model"), "serial", cmp.Or(udev["ID_SERIAL_SHORT"], m.read(dir+"/device/serial")))
	putTexts(putSize(disk, "size", number(m.read(dir+"/size"))*sectorSize),
		"type", map[string]string{"0": "ssd", "1": "hdd"}[m.read(dir+"/queue/rotational")],
		"vendor", m.read(dir+"/device/vendor"), "wwn", cmp.Or(udev["ID_WWN_WITH_EXTENSION"], udev["ID_WWN"]))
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
		if details, known := partitions.Lookup(mount.device); known && value.IsUndef(Dig(details.(*value.Hash), "mount")) {
			putTexts(details.(*value.Hash), "mount", mount.path)
		}
	}
}

type mount struct{ device, path, filesystem, options string }

// mounts lists what is mounted. It leaves out the kernel's own file systems, and
// autofs points, since looking at one would mount it.
func mounts(m *machine) []mount {
	var all []mount
	for line := range strings.Lines(m.read("/proc/self/mounts")) {
		words := strings.Split(strings.TrimSpace(line), " ")
		if len(words) < 4 || words[2] == "autofs" || words[2] != "tmpfs" && (strings.HasPrefix(words[1], "/proc") || strings.HasPrefix(words[1], "/sys")) {
			continue
		}
		if words[0] == "/dev/root" {
			if named := settings(strings.ReplaceAll(m.read("/proc/cmdline"), " ", "\n"))["root"]; strings.HasPrefix(named, "/") {
				words[0] = named
			}
		}
		all = append(all, mount{device: words[0], path: unescapeMountPoint(words[1]), filesystem: words[2], options: words[3]})
	}
	return all
}

func markSizesUnknown(point *value.Hash, path string) {
	for _, name := range []string{"available", "available_bytes", "capacity", "size", "size_bytes", "used", "used_bytes"} {
		point.Put(name, value.Unknown{Fact: "mountpoints." + path + "." + name, Cause: "the file system did not answer within " + statTimeout.String()})
	}
}

func unescapeMountPoint(word string) string {
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(word)
}

// dependsOnServer reports whether the way to a path leads through a file system that has a server.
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
	all := mounts(m)
	remote := slices.DeleteFunc(slices.Clone(all), func(each mount) bool { return !remotefs.IsRemote(each.filesystem) })
	spaces := make([]*remotefs.Space, len(all))
	var measuring sync.WaitGroup
	for i, mount := range all {
		measuring.Go(func() { spaces[i] = measure(ctx, m.root+mount.path, dependsOnServer(mount.path, remote)) })
	}
	measuring.Wait()
	points := value.NewHash(len(all))
	for i, mount := range all {
		s := cmp.Or(spaces[i], &remotefs.Space{})
		point := putSize(value.NewHash(10), "available", s.Available).Put("capacity", capacity(s.Used, s.Used+s.Available))
		putTexts(point, "device", mount.device, "filesystem", mount.filesystem)
		point.Put("options", value.Strings(strings.Split(mount.options, ",")...))
		points.Put(mount.path, putSize(putSize(point, "size", s.Size), "used", s.Used))
		if spaces[i] == nil {
			markSizesUnknown(point, mount.path)
		}
	}
	putHash(facts, "mountpoints", points)

	var filesystems []string
	for line := range strings.Lines(m.read("/proc/filesystems")) {
		if words := strings.Fields(line); len(words) == 1 && words[0] != "fuseblk" {
			filesystems = append(filesystems, words[0])
		}
	}
	slices.Sort(filesystems)
	putTexts(facts, "filesystems", strings.Join(filesystems, ","))
}
