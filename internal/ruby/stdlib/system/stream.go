package system

import (
	"io"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/core/text"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// device is the storage behind a stream: a file, a string, or the standard output.
type device interface {
	// peek returns some of the next bytes without taking them. The result is empty only at the end of the input.
	peek(c vm.Call) string
	// skip consumes the first count bytes of those that peek returned.
	skip(count int)
	write(c vm.Call, data *vm.String)
	// seek works as io.Seeker does.
	seek(c vm.Call, offset, whence int) int
	close(c vm.Call)
}

// stream is the Native of an IO, a File or a StringIO.
type stream struct {
	device
	readable, writable, closed, sync bool
	encoding                         vm.Encoding
	// lineNumber counts the lines that have been read.
	lineNumber int
}

func (s *stream) checkOpen(c vm.Call) {
	if s.closed {
		c.Raise("IOError", "closed stream")
	}
}

func (s *stream) checkReadable(c vm.Call) {
	s.checkOpen(c)
	if !s.readable {
		c.Raise("IOError", "not opened for reading")
	}
}

// take reads until the end of the input, but no more bytes than the argument most.
func (s *stream) take(c vm.Call, most int) string {
	var taken strings.Builder
	for taken.Len() < most {
		next := s.peek(c)
		if next == "" {
			break
		}
		next = next[:min(len(next), most-taken.Len())]
		c.CheckBytes(taken.Len() + len(next))
		c.SpendBytes(len(next))
		taken.WriteString(next)
		s.skip(len(next))
	}
	return taken.String()
}

// read is IO#read. With a length it gives bytes, and nil at the end.
func (s *stream) read(c vm.Call, length vm.Value) vm.Value {
	if length == nil {
		s.checkReadable(c)
		return vm.NewEncoded(s.take(c, vm.Many), s.encoding)
	}
	most := c.ToInt(length)
	if most < 0 {
		c.Raise("ArgumentError", "negative length %d given", most)
	}
	s.checkReadable(c)
	data := s.take(c, most)
	if data == "" && most > 0 {
		return nil
	}
	return vm.NewEncoded(data, vm.Binary)
}

func (s *stream) put(c vm.Call, data *vm.String) int {
	s.checkOpen(c)
	if !s.writable {
		c.Raise("IOError", "not opened for writing")
	}
	length := len(data.Text())
	c.SpendBytes(length)
	s.write(c, data)
	return length
}

func (s *stream) finish(c vm.Call) {
	if !s.closed {
		s.closed = true
		s.close(c)
	}
}

// lineFormat says how lines end.
type lineFormat struct {
	// separator is empty if the whole remaining text counts as one line.
	separator string
	chomp     bool
}

// toLineFormat converts the arguments of gets and its like. Paragraphs, limits and longer separators are refused.
func toLineFormat(c vm.Call, args []vm.Value, chomp vm.Value) lineFormat {
	format := lineFormat{separator: "\n", chomp: vm.Truthy(chomp)}
	if len(args) == 0 {
		return format
	}
	if len(args) == 1 && args[0] == nil && !format.chomp {
		return lineFormat{}
	}
	separator, ok := args[0].(*vm.String)
	if !ok || len(args) > 1 || len(separator.Text()) != 1 || !separator.IsASCII() {
		c.Refuse("%s with a limit or such a separator", c.Name)
	}
	format.separator = separator.Text()
	return format
}

func lineFormatOf(c vm.Call) lineFormat {
	options := c.Options("chomp")
	return toLineFormat(c, c.Args, options["chomp"])
}

// nextLine returns nil at the end.
func (s *stream) nextLine(c vm.Call, format lineFormat) vm.Value {
	s.checkReadable(c)
	var taken strings.Builder
	for ended := false; !ended; {
		next := s.peek(c)
		ended = next == ""
		if end := strings.Index(next, format.separator); end >= 0 && format.separator != "" {
			next = next[:end+1]
			ended = true
		}
		c.CheckBytes(taken.Len() + len(next))
		c.Spend(4 + len(next)/16)
		taken.WriteString(next)
		s.skip(len(next))
	}
	line := taken.String()
	if line == "" {
		return nil
	}
	s.lineNumber++
	if format.chomp && strings.HasSuffix(line, format.separator) {
		line = line[:len(line)-1]
		if format.separator == "\n" {
			line = strings.TrimSuffix(line, "\r")
		}
	}
	return vm.NewEncoded(line, s.encoding)
}

func (s *stream) allLines(c vm.Call, format lineFormat) vm.Value {
	var lines []vm.Value
	for line := s.nextLine(c, format); line != nil; line = s.nextLine(c, format) {
		c.CheckLength(len(lines) + 1)
		lines = append(lines, line)
	}
	return vm.NewArray(lines...)
}

func (s *stream) yieldLines(c vm.Call, format lineFormat) {
	for line := s.nextLine(c, format); line != nil; line = s.nextLine(c, format) {
		c.Yield(c.Block, line)
	}
}

// enumerator returns an enumerator for the running method, which was called without a block.
func enumerator(c vm.Call) vm.Value {
	given := c.Arguments
	given.Args = append([]vm.Value{vm.Symbol(c.Name)}, c.Args...)
	return c.SendWith(c.Self, "enum_for", given)
}

// yieldAndClose gives a stream to the block, if there is one, and closes it however the block ends.
func yieldAndClose(c vm.Call, object vm.Value) (result vm.Value) {
	if c.Block == nil {
		return object
	}
	c.Ensure(func() { result = c.Yield(c.Block, object) }, func() { c.Send(object, "close") })
	return result
}

// readingMethods are the methods that IO and StringIO share for reading.
func readingMethods() vm.Methods {
	return vm.Methods{
		"read": vm.Method(0, 2, func(c vm.Call, s *stream) vm.Value {
			if c.Arg(1) != nil {
				c.Refuse("reading into a string")
			}
			return s.read(c, c.Arg(0))
		}),
		"gets":      vm.Method(0, 3, func(c vm.Call, s *stream) vm.Value { return s.nextLine(c, lineFormatOf(c)) }),
		"readlines": vm.Method(0, 3, func(c vm.Call, s *stream) vm.Value { return s.allLines(c, lineFormatOf(c)) }),
		"readline": vm.Method(0, 3, func(c vm.Call, s *stream) vm.Value {
			if line := s.nextLine(c, lineFormatOf(c)); line != nil {
				return line
			}
			return c.Raise("EOFError", "end of file reached")
		}),
		"each each_line": vm.Method(0, 3, func(c vm.Call, s *stream) vm.Value {
			if c.Block == nil {
				return enumerator(c)
			}
			s.yieldLines(c, lineFormatOf(c))
			return c.Self
		}),
		"eof? eof": vm.Method(0, 0, func(c vm.Call, s *stream) vm.Value {
			s.checkReadable(c)
			return s.peek(c) == ""
		}),
		"external_encoding": vm.Method(0, 0, func(c vm.Call, s *stream) vm.Value {
			if _, isString := s.device.(*stringDevice); s.writable && !isString {
				c.Refuse("the encoding of a file that is open for writing")
			}
			return text.EncodingObject(c.Machine, s.encoding)
		}),
	}
}

// writingMethods are the methods that IO and StringIO share for writing. As in Ruby, all go through write.
func writingMethods() vm.Methods {
	return vm.Methods{
		"write": vm.Method(0, vm.Many, func(c vm.Call, s *stream) vm.Value {
			written := 0
			for _, v := range c.Args {
				written += s.put(c, c.Stringify(v))
			}
			return written
		}),
		"<<": vm.Func(1, 1, func(c vm.Call) vm.Value {
			c.Send(c.Self, "write", c.Args[0])
			return c.Self
		}),
		"puts": vm.Func(0, vm.Many, func(c vm.Call) vm.Value {
			c.Send(c.Self, "write", vm.NewString(c.Lines(c.Args)))
			return nil
		}),
		"print": vm.Func(0, vm.Many, func(c vm.Call) vm.Value {
			if len(c.Args) == 0 {
				c.Refuse("print without arguments")
			}
			for _, v := range c.Args {
				c.Send(c.Self, "write", v)
			}
			return nil
		}),
		"printf": vm.Func(0, vm.Many, func(c vm.Call) vm.Value {
			if len(c.Args) > 0 {
				formatted := c.Send(c.Class("Kernel"), "format", c.Args...)
				c.Send(c.Self, "write", formatted)
			}
			return nil
		}),
	}
}

// whileOpen returns a method that raises for a closed file. A StringIO answers even then.
func whileOpen(least, most int, run func(c vm.Call, s *stream) vm.Value) vm.Builtin {
	return vm.Method(least, most, func(c vm.Call, s *stream) vm.Value {
		if _, isString := s.device.(*stringDevice); !isString {
			s.checkOpen(c)
		}
		return run(c, s)
	})
}

// controlMethods are the other methods that IO and StringIO share.
func controlMethods() vm.Methods {
	return vm.Methods{
		"close": vm.Method(0, 0, func(c vm.Call, s *stream) vm.Value {
			s.finish(c)
			return nil
		}),
		"closed?":     vm.Method(0, 0, func(_ vm.Call, s *stream) vm.Value { return s.closed }),
		"flush":       whileOpen(0, 0, func(c vm.Call, _ *stream) vm.Value { return c.Self }),
		"isatty tty?": whileOpen(0, 0, func(vm.Call, *stream) vm.Value { return false }),
		"lineno":      whileOpen(0, 0, func(_ vm.Call, s *stream) vm.Value { return s.lineNumber }),
		"sync":        whileOpen(0, 0, func(_ vm.Call, s *stream) vm.Value { return s.sync }),
		"sync=": whileOpen(1, 1, func(c vm.Call, s *stream) vm.Value {
			_, isString := s.device.(*stringDevice)
			s.sync = isString || vm.Truthy(c.Args[0])
			return c.Args[0]
		}),
		"pos tell": whileOpen(0, 0, func(c vm.Call, s *stream) vm.Value { return s.seek(c, 0, io.SeekCurrent) }),
		"pos=":     whileOpen(1, 1, func(c vm.Call, s *stream) vm.Value { return s.seek(c, c.ToInt(c.Args[0]), io.SeekStart) }),
		"rewind": whileOpen(0, 0, func(c vm.Call, s *stream) vm.Value {
			s.lineNumber = 0
			return s.seek(c, 0, io.SeekStart)
		}),
		"seek": vm.Method(1, 2, func(c vm.Call, s *stream) vm.Value {
			whence, isNumber := c.Arg(1).(int)
			if len(c.Args) > 1 && (!isNumber || whence < io.SeekStart || whence > io.SeekEnd) {
				c.Refuse("seeking from there")
			}
			s.checkOpen(c)
			s.seek(c, c.ToInt(c.Args[0]), whence)
			return 0
		}),
		"binmode": whileOpen(0, 0, func(c vm.Call, s *stream) vm.Value {
			switch device := s.device.(type) {
			case *file:
				device.convertsLineEnds = false
			case *stringDevice:
				if s.writable {
					c.Modify(device.content)
					device.content.Encoding = vm.Binary
				}
			}
			s.encoding = vm.Binary
			return c.Self
		}),
	}
}
