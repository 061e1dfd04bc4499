package system

import (
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	accessFlags = os.O_RDONLY | os.O_WRONLY | os.O_RDWR
	// changingFlags are the flags with which opening a file may lead to a change.
	changingFlags = os.O_WRONLY | os.O_RDWR | os.O_CREATE | os.O_TRUNC
	knownFlags    = changingFlags | os.O_APPEND | os.O_EXCL
)

var modeForm = regexp.MustCompile(`^[rwa](\+?[bt]?|[bt]\+)$|^w\+?b?x$`)

// openMode is how a file is to be opened.
type openMode struct {
	flags       int
	permissions fs.FileMode
	encoding    vm.Encoding
	// hasEncoding says that the encoding was named, so that Ruby would convert written text to that encoding.
	hasEncoding, isBinary, skipsMark bool
}

func (o openMode) reads() bool { return o.flags&accessFlags != os.O_WRONLY }

func (o openMode) writes() bool { return o.flags&accessFlags != os.O_RDONLY }

// toMode converts a mode such as "rb", "r:utf-8" or File::RDWR, and the keywords that may go with it.
func toMode(c vm.Call, given vm.Value, options map[string]vm.Value) openMode {
	if given != nil && options["mode"] != nil {
		c.Raise("ArgumentError", "mode specified twice")
	}
	if given == nil {
		given = options["mode"]
	}
	mode := openMode{permissions: 0o666}
	switch given := given.(type) {
	case nil:
	case int:
		if given&^knownFlags != 0 || given&accessFlags == accessFlags {
			c.Refuse("opening a file with these flags")
		}
		mode.flags = given
	default:
		mode.readText(c, c.Text(given))
	}
	if encoding := options["encoding"]; encoding != nil {
		if mode.hasEncoding {
			c.Raise("ArgumentError", "encoding specified twice")
		}
		mode.setEncoding(c, c.ToS(encoding))
	}
	if options["perm"] != nil {
		mode.permissions = toPermissions(c, options["perm"])
	}
	return mode
}

func (o *openMode) readText(c vm.Call, text string) {
	letters, encoding, hasEncoding := strings.Cut(text, ":")
	if !modeForm.MatchString(letters) {
		c.Refuse("the mode %s of a file", text)
	}
	switch letters[0] {
	case 'w':
		o.flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	case 'a':
		o.flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	}
	if strings.Contains(letters, "+") {
		o.flags = o.flags&^accessFlags | os.O_RDWR
	}
	if strings.Contains(letters, "x") {
		o.flags |= os.O_EXCL
	}
	if strings.Contains(letters, "t") && o.reads() {
		c.Refuse("reading a file with its line ends converted")
	}
	if strings.Contains(letters, "b") {
		o.isBinary = true
		o.encoding = vm.Binary
	}
	if hasEncoding {
		o.setEncoding(c, encoding)
	}
}

func (o *openMode) setEncoding(c vm.Call, name string) {
	o.hasEncoding = true
	switch strings.ToLower(name) {
	case "utf-8":
		o.encoding = vm.UTF8
	case "bom|utf-8":
		o.encoding = vm.UTF8
		o.skipsMark = true
	case "binary", "ascii-8bit":
		o.encoding = vm.Binary
	default:
		c.Refuse("a file in the encoding %s", name)
	}
}

// toPermissions converts a number such as 0o2755. Go keeps the three highest bits elsewhere.
func toPermissions(c vm.Call, v vm.Value) fs.FileMode {
	bits := c.ToInt(v)
	permissions := fs.FileMode(bits) & fs.ModePerm
	for i, special := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if bits&(0o1000<<i) != 0 {
			permissions |= special
		}
	}
	return permissions
}

// The flags of File.fnmatch.
const (
	matchPathname = 2
	matchDots     = 4
	matchAnyCase  = 8
	matchBraces   = 16
)

func fileConstants() map[string]func(*vm.Machine) vm.Value {
	constants := map[string]func(*vm.Machine) vm.Value{
		"NULL": func(m *vm.Machine) vm.Value { return m.Freeze(vm.NewEncoded(os.DevNull, vm.ASCII)) },
	}
	for name, number := range map[string]int{
		"RDONLY": os.O_RDONLY, "WRONLY": os.O_WRONLY, "RDWR": os.O_RDWR, "APPEND": os.O_APPEND,
		"CREAT": os.O_CREATE, "EXCL": os.O_EXCL, "TRUNC": os.O_TRUNC,
		"SEEK_SET": io.SeekStart, "SEEK_CUR": io.SeekCurrent, "SEEK_END": io.SeekEnd,
		"FNM_PATHNAME": matchPathname, "FNM_DOTMATCH": matchDots, "FNM_CASEFOLD": matchAnyCase, "FNM_EXTGLOB": matchBraces,
	} {
		constants[name] = func(*vm.Machine) vm.Value { return number }
	}
	return constants
}
