package system

import (
	"io"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// stringDevice is the device of a StringIO.
type stringDevice struct {
	content  *vm.String
	position int
	appends  bool
}

func (m *stringDevice) peek(vm.Call) string {
	text := m.content.Text()
	return text[min(m.position, len(text)):]
}

func (m *stringDevice) skip(count int) { m.position += count }

func (*stringDevice) close(vm.Call) {}

func (m *stringDevice) write(c vm.Call, data *vm.String) {
	if m.content.Frozen {
		c.Raise("IOError", "not modifiable string")
	}
	if !data.IsASCII() && m.content.Encoding != data.Encoding && m.content.Encoding != vm.Binary {
		c.Refuse("writing to a StringIO in another encoding")
	}
	added := data.Text()
	text := m.content.Text()
	if added == "" {
		return
	}
	if m.appends {
		m.position = len(text)
	}
	end := m.position + len(added)
	c.CheckBytes(end)
	c.Modify(m.content)
	if m.position >= len(text) {
		c.SpendBytes(end - len(text))
		m.content.Append(strings.Repeat("\x00", m.position-len(text)) + added)
	} else {
		c.SpendBytes(len(text))
		m.content.SetText(text[:m.position] + added + text[min(end, len(text)):])
	}
	m.position = end
}

func (m *stringDevice) seek(c vm.Call, offset, whence int) int {
	switch whence {
	case io.SeekCurrent:
		offset += m.position
	case io.SeekEnd:
		offset += len(m.content.Text())
	}
	if offset < 0 {
		c.RaiseSystemError(syscall.EINVAL, "")
	}
	m.position = offset
	return offset
}

// stringStream returns a stream that reads a string.
func stringStream(content *vm.String) *stream {
	return &stream{device: &stringDevice{content: content}, readable: true, sync: true, encoding: content.Encoding}
}

func stringIODefinitions() []vm.Definition {
	content := func(s *stream) *vm.String { return s.device.(*stringDevice).content }
	return []vm.Definition{
		{Name: "StringIO", Includes: []string{"Enumerable"}, Allocate: allocateEmpty, Methods: readingMethods()},
		{Name: "StringIO", Methods: writingMethods()},
		{Name: "StringIO", Methods: controlMethods()},
		{
			Name: "StringIO",
			ClassMethods: vm.Methods{
				"new":  vm.Method(0, 3, newInstance),
				"open": vm.Method(0, 3, openStringIO),
			},
			Methods: vm.Methods{
				"initialize":  vm.Func(0, 3, initializeStringIO),
				"string":      vm.Method(0, 0, func(_ vm.Call, s *stream) vm.Value { return content(s) }),
				"size length": vm.Method(0, 0, func(_ vm.Call, s *stream) vm.Value { return len(content(s).Text()) }),
			},
		},
	}
}

// openStringIO is StringIO.open. After a block, Ruby takes the string away from the object, so no later use of it is implemented.
func openStringIO(c vm.Call, class *vm.Class) vm.Value {
	opened := newInstance(c, class)
	if c.Block != nil {
		defer func() { opened.(*vm.Object).Native = nil }()
	}
	return yieldAndClose(c, opened)
}

func allocateEmpty(class *vm.Class) vm.Value { return vm.NewObject(class, nil) }

// newInstance implements "new" for a class that defines its own "new" in real Ruby. The block is not passed on.
func newInstance(c vm.Call, class *vm.Class) vm.Value {
	object := allocateEmpty(class)
	c.SendWith(object, "initialize", vm.Arguments{Args: c.Args, Keywords: c.Keywords})
	return object
}

func initializeStringIO(c vm.Call) vm.Value {
	c.Options()
	content := vm.NewString("")
	if len(c.Args) > 0 {
		content = c.ToString(c.Args[0])
	}
	s := stringStream(content)
	s.writable = !content.Frozen
	if c.Arg(1) != nil {
		mode := toMode(c, c.Args[1], nil)
		if mode.encoding != vm.UTF8 || mode.hasEncoding {
			c.Refuse("a StringIO with an encoding")
		}
		s.readable = mode.reads()
		s.writable = mode.writes()
		s.device.(*stringDevice).appends = mode.flags&syscall.O_APPEND != 0
		if s.writable && content.Frozen {
			c.RaiseSystemError(syscall.EACCES, "")
		}
		if mode.flags&syscall.O_TRUNC != 0 {
			c.Modify(content)
			content.SetText("")
		}
	}
	c.Self.(*vm.Object).Native = s
	return nil
}
