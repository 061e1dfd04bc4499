package bootstrap

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"os"
)

// HasBunraku reports whether root finds bunraku on the machine.
func (m *Machine) HasBunraku() bool { return m.hasBunraku }

// Install copies a binary to /usr/local/bin. A binary that is cut short, or does not run there, is not kept.
func (m *Machine) Install(ctx context.Context, binary string) error {
	file, err := os.Open(binary)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if !runsOn(file, m.processor) {
		return fmt.Errorf("%s is not a program for Linux on %.40q: give one that is as --binary", binary, m.processor)
	}
	digest := sha256.New()
	size, err := io.Copy(digest, file)
	if err != nil {
		return err
	}
	receive := fmt.Sprintf(`cat >"$file"
[ "$(sha256sum <"$file" | cut -c 1-64)" = %x ] || fail "the binary did not arrive whole"
`, digest.Sum(nil))
	_, _, err = m.run(ctx, newBinary+receive+placeBinary, io.NewSectionReader(file, 0, size))
	return err
}

// runsOn reports whether a file is a program for a processor, by uname's name for it.
func runsOn(file io.ReaderAt, processor string) bool {
	program, err := elf.NewFile(file)
	if err != nil {
		return false
	}
	machines := map[string]elf.Machine{
		"x86_64": elf.EM_X86_64, "aarch64": elf.EM_AARCH64, "i686": elf.EM_386, "armv6l": elf.EM_ARM, "armv7l": elf.EM_ARM,
		"ppc64le": elf.EM_PPC64, "riscv64": elf.EM_RISCV, "s390x": elf.EM_S390, "loongarch64": elf.EM_LOONGARCH,
	}
	want, known := machines[processor]
	return known && program.Machine == want
}

// Enrol returns once the machine has its certificate, with the messages that it printed. An existing certificate is replaced
// only if replace is set.
func (m *Machine) Enrol(ctx context.Context, i Invitation, replace bool) (messages string, err error) {
	script := findBinary + i.configure() + " --enrol"
	if replace {
		script += " --replace"
	}
	_, messages, err = m.run(ctx, script, nil)
	return messages, err
}

// StartAgent has systemd run the agent, now and at each boot. It returns the messages that the machine printed.
func (m *Machine) StartAgent(ctx context.Context) (messages string, err error) {
	const startNow = true
	_, messages, err = m.run(ctx, findBinary+enableAgent(startNow), nil)
	return messages, err
}
