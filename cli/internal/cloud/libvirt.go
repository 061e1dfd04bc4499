package cloud

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/api"
)

// libvirt drives virsh and virt-install. A machine's ID is the UUID of its domain, so there cannot be two, and is also in the
// domain's description, as its mark, and in the names of its volumes.
//
// The volumes are made here and not by virt-install, so that an interrupted command leaves nothing that cannot be found again.
// That program's --cloud-init would also write the token to its log, and turn the first reboot into a shutdown.
type libvirt struct {
	uri, pool, image, network, cpus string
	memory, disk                    settings.Size
}

func readLibvirt(r *profileReader) libvirt {
	const name = `[\w.+-]+`
	d := libvirt{
		uri:     cmp.Or(r.optional("uri", `[a-z0-9+]+://\S*`, "a URI such as qemu:///system"), "qemu:///system"),
		pool:    cmp.Or(r.optional("pool", name, "the name of a storage pool"), "default"),
		image:   r.required("image", name, "the name of a qcow2 volume in the pool"),
		network: r.required("network", name+`|\w+=\S+`, "the name of a network, or such as bridge=br0"),
		cpus:    cmp.Or(r.optional("cpus", `[1-9][0-9]{0,3}`, "a number from 1"), "1"),
	}
	if !strings.Contains(d.network, "=") {
		d.network = "network=" + d.network
	}
	// The pattern admits only values that Set accepts, and a mistake has been noted for anything else.
	const size = `(?i)[1-9][0-9]{0,5}[MGT](iB|B)?`
	memory := r.required("size", size, "an amount of memory such as 2G")
	disk := cmp.Or(r.optional("disk", size, "a size such as 20G"), "20G")
	_ = d.memory.Set(memory)
	_ = d.disk.Set(disk)
	return d
}

func (d libvirt) virsh(ctx context.Context, args ...string) (string, error) {
	return run(ctx, "virsh", append([]string{"--quiet", "--connect", d.uri}, args...)...)
}

// lists reports whether a word is in the output of a command. Asking for one thing by name would give an error if it is absent,
// and that could not be told from other errors.
func (d libvirt) lists(ctx context.Context, word string, args ...string) (bool, error) {
	output, err := d.virsh(ctx, args...)
	return slices.Contains(strings.Fields(output), word), err
}

// Place names the pool's UUID, since one URI leads to different hosts from different workstations.
func (d libvirt) Place(ctx context.Context) (string, error) {
	id, err := d.virsh(ctx, "pool-uuid", d.pool)
	return fmt.Sprintf("the libvirt pool %s (%s)", d.pool, id), err
}

func libvirtMark(m api.Machine) string { return "bunraku:machine=" + m.ID }

func diskVolume(m api.Machine) string { return "bunraku-" + m.ID + ".qcow2" }

func seedVolume(m api.Machine) string { return "bunraku-" + m.ID + "-seed.iso" }

// state returns the state of the machine's domain. It fails for one that has lost its mark.
func (d libvirt) state(ctx context.Context, m api.Machine) (State, error) {
	isDefined, err := d.lists(ctx, m.ID, "list", "--all", "--uuid")
	if err != nil || !isDefined {
		return Absent, err
	}
	isMarked, err := d.lists(ctx, libvirtMark(m), "desc", m.ID)
	if err != nil {
		return Absent, err
	}
	if !isMarked {
		return Absent, errNoMark(m, m.ID)
	}
	isActive, err := d.lists(ctx, m.ID, "list", "--uuid")
	if isActive {
		return Running, err
	}
	return Stopped, err
}

func (d libvirt) Find(ctx context.Context, m api.Machine) (Instance, error) {
	state, err := d.state(ctx, m)
	if err != nil || state == Absent {
		return Instance{}, err
	}
	// A domain that an interrupted command has defined but not started does not count as an instance yet. Create goes on from there.
	if state == Stopped && m.Instance == "" {
		return Instance{}, nil
	}
	return Instance{ID: m.ID, State: state}, nil
}

func (d libvirt) Create(ctx context.Context, m api.Machine, userData string) (string, error) {
	state, err := d.state(ctx, m)
	if err == nil && state == Absent {
		err = d.define(ctx, m, userData)
	}
	if err == nil && state != Running {
		_, err = d.virsh(ctx, "start", m.ID)
	}
	return m.ID, err
}

// define makes the machine's disk, as an overlay on the image, and the seed volume for cloud-init. It then defines the domain.
func (d libvirt) define(ctx context.Context, m api.Machine, userData string) error {
	overlay := []string{"--format", "qcow2", "--backing-vol", d.image, "--backing-vol-format", "qcow2"}
	if err := d.ensureVolume(ctx, diskVolume(m), int64(d.disk), overlay...); err != nil {
		return err
	}
	if err := d.uploadSeed(ctx, m, userData); err != nil {
		return err
	}
	memoryMiB := strconv.FormatInt(int64(d.memory>>20), 10)
	// The seed is a virtio disk, since the kernels of some cloud images have no driver for a CD drive.
	_, err := run(ctx, "virt-install", "--connect", d.uri, "--name", m.Name,
		"--metadata", "uuid="+m.ID+",description="+libvirtMark(m),
		"--memory", memoryMiB, "--vcpus", d.cpus,
		"--disk", "vol="+d.pool+"/"+diskVolume(m)+",bus=virtio",
		"--disk", "vol="+d.pool+"/"+seedVolume(m)+",device=disk,bus=virtio,driver.type=raw,readonly=on",
		"--network", "model=virtio,"+d.network,
		"--os-variant", "generic", "--graphics", "none", "--import", "--autostart", "--noreboot", "--noautoconsole")
	return err
}

func (d libvirt) ensureVolume(ctx context.Context, name string, size int64, options ...string) error {
	exists, err := d.lists(ctx, name, "vol-list", d.pool)
	if err != nil || exists {
		return err
	}
	create := []string{"vol-create-as", d.pool, name, strconv.FormatInt(size, 10)}
	_, err = d.virsh(ctx, append(create, options...)...)
	return err
}

// uploadSeed makes the volume from which cloud-init's NoCloud source reads.
func (d libvirt) uploadSeed(ctx context.Context, m api.Machine, userData string) error {
	metaData := fmt.Sprintf("instance-id: %q\nlocal-hostname: %q\n", m.ID, m.Name)
	files := map[string]string{"user-data": userData, "meta-data": metaData, "seed.iso": ""}
	return withPrivateFiles(files, func(dir string) error {
		seed := filepath.Join(dir, "seed.iso")
		userDataFile := filepath.Join(dir, "user-data")
		metaDataFile := filepath.Join(dir, "meta-data")
		_, err := run(ctx, "xorrisofs", "-quiet", "-o", seed, "-volid", "cidata", "-joliet", "-rock", userDataFile, metaDataFile)
		if err != nil {
			return err
		}
		info, err := os.Stat(seed)
		if err != nil {
			return err
		}
		if err := d.ensureVolume(ctx, seedVolume(m), info.Size(), "--format", "raw"); err != nil {
			return err
		}
		_, err = d.virsh(ctx, "vol-upload", "--pool", d.pool, seedVolume(m), seed)
		return err
	})
}

// Destroy deletes only the two volumes that Create made, and none that was attached later.
func (d libvirt) Destroy(ctx context.Context, m api.Machine) error {
	state, err := d.state(ctx, m)
	if err == nil && state == Running {
		_, err = d.virsh(ctx, "destroy", m.ID)
	}
	if err == nil && state != Absent {
		_, err = d.virsh(ctx, "undefine", m.ID, "--managed-save", "--snapshots-metadata", "--nvram")
	}
	if err != nil {
		return err
	}
	for _, volume := range []string{diskVolume(m), seedVolume(m)} {
		exists, err := d.lists(ctx, volume, "vol-list", d.pool)
		if err == nil && exists {
			_, err = d.virsh(ctx, "vol-delete", "--pool", d.pool, volume)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
