package system

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyglob"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const (
	// stepsPerName is the cost of reading one name of a folder, in steps of the run's work limit.
	stepsPerName = 8
	// These bound the work that a pattern can ask for before any folder is read.
	longestPattern = 4096
	maxCommas      = 16
)

var (
	// plainSet is a set of characters that Go and Ruby read in the same way.
	plainSet = regexp.MustCompile(`\[[!^]?(\w-\w|[\w.+ ])+\]`)
	// unsupportedGlob finds escapes, empty names, and alternatives that may make an empty name or hold "**".
	unsupportedGlob = regexp.MustCompile(`\\|//|(^|/)\{(,[^}]*|[^}]*,|[^}]*,,[^}]*|)\}(/|$)|/\{([^}]*,)?/|/[,}]|\{[^}]*\*\*`)
	// unsupportedRecursion finds the patterns that Ruby treats specially after "**": dots, and braces that are nested or hold a slash.
	unsupportedRecursion = regexp.MustCompile(`\*\*/(.*/)?(\.\.?(/|$)|[^/]*\{[^}]*[/{])`)
)

// checkPattern refuses the patterns that we might read differently from Ruby.
func checkPattern(c vm.Call, pattern string) {
	if len(pattern) > longestPattern || strings.Count(pattern, ",") > maxCommas && strings.Count(pattern, "{") > 1 {
		c.Refuse("a pattern as large as this")
	}
	c.Spend(len(pattern))
	depth := 0
	for _, character := range pattern {
		if character == '{' {
			depth++
		} else if character == '}' && depth >= 0 {
			depth--
		}
		if depth < 0 {
			break
		}
	}
	if depth != 0 || !utf8.ValidString(pattern) || strings.ContainsAny(plainSet.ReplaceAllString(pattern, ""), "[]") {
		c.Refuse("the pattern %s", pattern)
	}
}

func glob(c vm.Call) vm.Value {
	options := c.Options("base", "sort")
	c.CheckArity(len(c.Args), 1, vm.Many)
	patterns := c.Args
	if c.Name == "glob" {
		if len(c.Args) > 1 && c.Args[1] != 0 {
			c.Refuse("Dir.glob with flags")
		}
		patterns = c.Args[:1]
	}
	if sorted, given := options["sort"]; given && sorted != true {
		c.Refuse("Dir.glob without sorting")
	}
	if list := c.TryArray(patterns[0]); list != nil && len(patterns) == 1 {
		patterns = slices.Clone(list.Items)
	}
	finder := rubyglob.Finder{Base: WorkingFolder(c.Machine), OnWork: func(names int) {
		c.Spend(stepsPerAccess + stepsPerName*names)
	}}
	if base := options["base"]; base != nil && c.Path(base) != "" {
		finder.Base = pathArgument(c, base)
	}
	var paths []string
	for _, given := range patterns {
		pattern := c.Path(given)
		checkPattern(c, pattern)
		isUnsupported := unsupportedGlob.MatchString(pattern) || unsupportedRecursion.MatchString(pattern)
		if isUnsupported || options["base"] != nil && strings.HasSuffix(pattern, "/") {
			c.Refuse("the pattern %s", pattern)
		}
		paths = append(paths, finder.Glob(pattern)...)
		c.CheckLength(len(paths))
	}
	if c.Block == nil || c.Name == "[]" {
		return vm.NewStrings(paths)
	}
	for _, path := range paths {
		c.Yield(c.Block, vm.NewString(path))
	}
	return nil
}

// fnmatch is File.fnmatch, without the flags that fold case or read braces.
func fnmatch(c vm.Call) vm.Value {
	pattern := c.Text(c.Args[0])
	name := c.Path(c.Args[1])
	flags := 0
	if len(c.Args) > 2 {
		flags = c.ToInt(c.Args[2])
	}
	checkPattern(c, pattern)
	byNames := flags&matchPathname != 0
	hasOtherFlags := flags&^(matchPathname|matchDots) != 0
	isUnsupported := strings.ContainsAny(pattern, "\\\x00") || byNames && strings.Contains(pattern, "**/")
	if hasOtherFlags || isUnsupported || !utf8.ValidString(name) {
		c.Refuse("File.fnmatch with such a pattern or such flags")
	}
	c.SpendBytes(len(pattern) * len(name))
	matches := func(pattern, name string) bool {
		// A slash is a character like any other here, so it is replaced by NUL, which no path contains.
		pattern = strings.ReplaceAll(pattern, "/", "\x00")
		name = strings.ReplaceAll(name, "/", "\x00")
		if flags&matchDots != 0 {
			// With a letter before it, a dot is no longer a leading one, so wildcards match it.
			pattern = "x" + pattern
			name = "x" + name
		}
		return rubyglob.MatchName(pattern, name)
	}
	if byNames {
		return slices.EqualFunc(strings.Split(pattern, "/"), strings.Split(name, "/"), matches)
	}
	return matches(pattern, name)
}
