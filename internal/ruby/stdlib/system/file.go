package system

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	// A file is read in pieces of its own size, within these bounds.
	smallestRead = 512
	largestRead  = 64 << 10

	byteOrderMark = "\uFEFF"
)

// file is the device of a File. It writes at once, so that no data is lost if a script never closes it.
type file struct {
	handle *os.File
	// path is as the script spelled it.
	path string
	mode openMode
	// ahead has been read from the system, but not yet by the script.
	ahead  string
	buffer []byte
	// convertsLineEnds is the text mode of Windows.
	convertsLineEnds bool
}

// openStream opens a file, and raises as File.open does. The caller closes it or has it tracked.
func openStream(c vm.Call, path string, mode openMode) (*stream, *file) {
	c.Spend(stepsPerAccess)
	if mode.flags&changingFlags != 0 {
		c.BeforeEffect("writing a file")
	}
	location := Locate(c.Machine, path)
	size := 0
	if info, err := os.Stat(location); err == nil {
		if info.Mode()&os.ModeNamedPipe != 0 {
			// Opening a named pipe waits for its other end, and nothing could interrupt that wait.
			c.Refuse("opening a named pipe")
		}
		size = int(info.Size())
	}
	handle, err := os.OpenFile(location, mode.flags, mode.permissions)
	if err != nil {
		c.RaiseSystemError(err, "@ rb_sysopen - "+path)
	}
	bufferSize := min(max(size, smallestRead), largestRead)
	f := &file{
		handle: handle, path: path, mode: mode, buffer: make([]byte, bufferSize),
		convertsLineEnds: runtime.GOOS == "windows" && !mode.isBinary,
	}
	return &stream{device: f, readable: mode.reads(), writable: mode.writes(), encoding: mode.encoding}, f
}

// skipMark passes over a byte order mark, if the mode asks for that.
func (f *file) skipMark(c vm.Call) {
	if !f.mode.skipsMark || !f.mode.reads() {
		return
	}
	start := f.peek(c)
	if strings.HasPrefix(start, "\xFF\xFE") || strings.HasPrefix(start, "\xFE\xFF") || strings.HasPrefix(start, "\x00\x00\xFE\xFF") {
		c.Refuse("a file in UTF-16 or UTF-32")
	}
	f.ahead = strings.TrimPrefix(start, byteOrderMark)
}

func (f *file) peek(c vm.Call) string {
	if f.ahead != "" {
		return f.ahead
	}
	f.ahead = f.readPiece(c)
	if f.convertsLineEnds {
		if strings.HasSuffix(f.ahead, "\r") {
			f.ahead += f.readPiece(c)
		}
		f.ahead = strings.ReplaceAll(f.ahead, "\r\n", "\n")
	}
	return f.ahead
}

func (f *file) readPiece(c vm.Call) string {
	// Only a device can keep a reader waiting, and only a device takes a deadline.
	stop := context.AfterFunc(c.Context(), func() { _ = f.handle.SetReadDeadline(time.Now()) })
	count, err := f.handle.Read(f.buffer)
	stop()
	c.CheckTime()
	if err != nil && !errors.Is(err, io.EOF) {
		c.RaiseSystemError(err, "@ io_fread - "+f.path)
	}
	return string(f.buffer[:count])
}

func (f *file) skip(count int) { f.ahead = f.ahead[count:] }

func (f *file) write(c vm.Call, data *vm.String) {
	c.BeforeEffect("writing a file")
	if f.mode.hasEncoding && f.mode.encoding == vm.UTF8 && data.Encoding != vm.UTF8 && !data.IsASCII() {
		c.Refuse("writing text that has to be converted")
	}
	// The read-ahead is undone first, so that the text is written at the position that the script has read up to.
	if f.ahead != "" {
		f.seek(c, 0, io.SeekCurrent)
	}
	text := data.Text()
	if f.convertsLineEnds {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	c.Spend(stepsPerAccess)
	if _, err := f.handle.WriteString(text); err != nil {
		c.RaiseSystemError(err, "@ io_write - "+f.path)
	}
}

func (f *file) seek(c vm.Call, offset, whence int) int {
	if whence == io.SeekCurrent {
		if f.convertsLineEnds && f.ahead != "" {
			c.Refuse("the position in a text file on Windows")
		}
		offset -= len(f.ahead)
	}
	c.Spend(stepsPerAccess)
	position, err := f.handle.Seek(int64(offset), whence)
	if err != nil {
		c.RaiseSystemError(err, "@ rb_io_seek - "+f.path)
	}
	f.ahead = ""
	return int(position)
}

func (f *file) close(c vm.Call) {
	untrack(c.Machine, f.handle)
	if err := f.handle.Close(); err != nil {
		c.RaiseSystemError(err, "@ fptr_finalize_flush - "+f.path)
	}
}

func fileDefinitions() []vm.Definition {
	opening := vm.Method(1, 4, func(c vm.Call, class *vm.Class) vm.Value {
		if !c.IsA(allocateEmpty(class), c.Class("File")) {
			c.Refuse("%s.%s", c.ClassName(class), c.Name)
		}
		if c.Name == "new" {
			return newInstance(c, class)
		}
		return yieldAndClose(c, newInstance(c, class))
	})
	return []vm.Definition{
		{
			Name: "IO", Includes: []string{"Enumerable"},
			Methods: readingMethods(), ClassMethods: wholeFileMethods(), Constants: fileConstants(),
		},
		{Name: "IO", Methods: writingMethods(), ClassMethods: vm.Methods{"new open": opening}},
		{Name: "IO", Methods: controlMethods()},
		{Name: "IO", Methods: openFileMethods()},
		{Name: "File", Superclass: "IO", Methods: fileMethods()},
		{Name: "Kernel", IsModule: true, Functions: vm.Methods{"open": vm.Func(1, 4, kernelOpen)}},
		{Name: "Object", Constants: standardStreams()},
	}
}

func kernelOpen(c vm.Call) vm.Value {
	if c.RespondsTo(c.Args[0], "to_open") || strings.HasPrefix(c.Path(c.Args[0]), "|") {
		c.Refuse("open for anything but a file")
	}
	return c.SendWith(c.Class("File"), "open", c.Arguments)
}

func initializeFile(c vm.Call) vm.Value {
	options := c.Options("mode", "encoding", "perm")
	if _, isDescriptor := c.Arg(0).(int); isDescriptor || len(c.Args) == 0 || len(c.Args) > 3 {
		c.Refuse("File.new with these arguments")
	}
	path := c.Path(c.Args[0])
	mode := toMode(c, c.Arg(1), options)
	if c.Arg(2) != nil {
		mode.permissions = toPermissions(c, c.Args[2])
	}
	s, f := openStream(c, path, mode)
	track(c.Machine, f.handle)
	f.skipMark(c)
	c.Self.(*vm.Object).Native = s
	return nil
}

func fileOf(c vm.Call, s *stream) *file {
	f, ok := s.device.(*file)
	if !ok {
		c.Refuse("%s on a stream that is no file", c.Name)
	}
	return f
}

// onOpenFile returns a method that needs an open file.
func onOpenFile(count int, run func(c vm.Call, f *file) vm.Value) vm.Builtin {
	return whileOpen(count, count, func(c vm.Call, s *stream) vm.Value {
		c.Spend(stepsPerAccess)
		return run(c, fileOf(c, s))
	})
}

// zeroOrRaise raises the Errno exception for err, unless err is nil. It then returns 0, as Ruby's system calls such as
// File.rename do on success. Some callers use it only to raise.
func zeroOrRaise(c vm.Call, err error, context string) vm.Value {
	if err != nil {
		c.RaiseSystemError(err, context)
	}
	return 0
}

func (f *file) stat(c vm.Call) os.FileInfo {
	info, err := f.handle.Stat()
	zeroOrRaise(c, err, "- "+f.path)
	return info
}

// openFileMethods are the methods that Ruby defines on IO, but that the interpreter implements only for files.
func openFileMethods() vm.Methods {
	return vm.Methods{
		"stat":  onOpenFile(0, func(c vm.Call, f *file) vm.Value { return newStat(c, f.stat(c)) }),
		"fsync": onOpenFile(0, func(c vm.Call, f *file) vm.Value { return zeroOrRaise(c, f.handle.Sync(), "- "+f.path) }),
		"set_encoding": whileOpen(1, 3, func(c vm.Call, s *stream) vm.Value {
			if len(c.Args) > 1 {
				c.Refuse("converting the encoding of a stream")
			}
			mode := &fileOf(c, s).mode
			mode.setEncoding(c, c.ToS(c.Args[0]))
			s.encoding = mode.encoding
			return c.Self
		}),
		"inspect": vm.Method(0, 0, func(c vm.Call, s *stream) vm.Value {
			description := "#<" + c.TypeName(c.Self) + ":" + fileOf(c, s).path
			if s.closed {
				description += " (closed)"
			}
			return vm.NewString(description + ">")
		}),
	}
}

func fileMethods() vm.Methods {
	return vm.Methods{
		"initialize":   vm.Func(1, 4, initializeFile),
		"path to_path": vm.Method(0, 0, func(c vm.Call, s *stream) vm.Value { return vm.NewString(fileOf(c, s).path) }),
		"size mtime":   onOpenFile(0, func(c vm.Call, f *file) vm.Value { return c.Send(newStat(c, f.stat(c)), c.Name) }),
		"chmod": onOpenFile(1, func(c vm.Call, f *file) vm.Value {
			c.BeforeEffect("changing a file's mode")
			err := f.handle.Chmod(toPermissions(c, c.Args[0]))
			return zeroOrRaise(c, err, "- "+f.path)
		}),
		"chown": onOpenFile(2, func(c vm.Call, f *file) vm.Value {
			c.BeforeEffect("changing a file's owner")
			err := f.handle.Chown(toOwner(c, c.Args[0]), toOwner(c, c.Args[1]))
			return zeroOrRaise(c, err, "- "+f.path)
		}),
		"truncate": onOpenFile(1, func(c vm.Call, f *file) vm.Value {
			if !f.mode.writes() {
				c.Raise("IOError", "not opened for writing")
			}
			c.BeforeEffect("writing a file")
			err := f.handle.Truncate(int64(c.ToInt(c.Args[0])))
			return zeroOrRaise(c, err, "- "+f.path)
		}),
	}
}

// toOwner converts the number of a user or a group. Nil, like -1, leaves the owner or group unchanged.
func toOwner(c vm.Call, v vm.Value) int {
	refuseOnWindows(c)
	if v == nil {
		return -1
	}
	id := c.ToInt(v)
	if id < -1 || id >= 1<<32 {
		c.Refuse("such an owner")
	}
	return id
}
