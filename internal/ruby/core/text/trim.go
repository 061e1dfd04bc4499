package text

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func trimMethods() vm.Methods {
	return merge(
		withBang("strip", 0, 0, trim(rubytext.Strip)),
		withBang("lstrip", 0, 0, trim(rubytext.Lstrip)),
		withBang("rstrip", 0, 0, trim(rubytext.Rstrip)),
		withBang("chomp", 0, 1, chomp),
		withBang("chop", 0, 0, chop),
		withBang("delete_prefix", 1, 1, deleteAffix(strings.TrimPrefix)),
		withBang("delete_suffix", 1, 1, deleteAffix(strings.TrimSuffix)),
	)
}

func trim(trimmed func(string) string) edit {
	return func(c vm.Call, s *vm.String) *vm.String { return withEncodingOf(s, trimmed(read(c, s))) }
}

func deleteAffix(without func(text, affix string) string) edit {
	return func(c vm.Call, s *vm.String) *vm.String {
		affix := searchText(c, s, c.Args[0])
		mustBeValid(c, s)
		return withEncodingOf(s, without(s.Text(), affix))
	}
}

func chomp(c vm.Call, s *vm.String) *vm.String {
	separator := "\n"
	if len(c.Args) > 0 {
		if c.Args[0] == nil {
			return copyOf(s)
		}
		separator = searchText(c, s, c.Args[0])
	}
	text := s.Text()
	switch separator {
	case "\n":
		text = rubytext.Chomp(text)
	case "":
		for strings.HasSuffix(text, "\n") {
			c.Spend(1)
			text = rubytext.Chomp(text)
		}
	default:
		text = strings.TrimSuffix(text, separator)
	}
	return s.Slice(0, len(text))
}

func chop(c vm.Call, s *vm.String) *vm.String {
	mustBeValid(c, s)
	text := s.Text()
	if s.Encoding == vm.Binary && text != "" && !strings.HasSuffix(text, "\r\n") {
		return s.Slice(0, len(text)-1)
	}
	return s.Slice(0, len(rubytext.Chop(text)))
}
