package system

import (
	"io"
	"os"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// readMethods are those of IO that read a whole file.
func readMethods() vm.Methods {
	return vm.Methods{
		"read": vm.Func(1, 4, func(c vm.Call) vm.Value {
			encoding := c.Options("encoding")["encoding"]
			if len(c.Args) > 1 {
				c.Refuse("reading a part of a file")
			}
			return decode(c, ReadFile(c.Machine, c.Path(c.Args[0])), encoding)
		}),
		"binread": vm.Func(1, 3, func(c vm.Call) vm.Value {
			if len(c.Args) > 1 {
				c.Refuse("reading a part of a file")
			}
			return vm.NewEncoded(ReadFile(c.Machine, c.Path(c.Args[0])), vm.Binary)
		}),
	}
}

func decode(c vm.Call, text string, encoding vm.Value) vm.Value {
	switch name := strings.ToLower(c.ToS(encoding)); name {
	case "", "utf-8":
		return vm.NewString(text)
	case "bom|utf-8":
		return vm.NewString(strings.TrimPrefix(text, "\uFEFF"))
	case "binary", "ascii-8bit":
		return vm.NewEncoded(text, vm.Binary)
	default:
		return c.Refuse("reading a file in %s", name)
	}
}

// ReadFile returns the bytes of a file, and raises as File.read does.
func ReadFile(m *vm.Machine, path string) string {
	if strings.HasPrefix(path, "|") {
		m.Refuse("reading from a command")
	}
	m.Spend(stepsPerAccess)
	file, err := os.Open(Locate(m, path))
	if err != nil {
		m.RaiseSystemError(err, "@ rb_sysopen - "+path)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, vm.MaxBytes+1))
	if err != nil {
		m.RaiseSystemError(err, "@ io_fread - "+path)
	}
	m.CheckBytes(len(data))
	m.SpendBytes(len(data))
	return string(data)
}
