package core

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func stringFunctions() []function.Function {
	return []function.Function{
		textFunction("capitalize", "Puts the first letter of a string in upper case and the others in lower case.", rubytext.Capitalize),
		textFunction("camelcase", "Turns a string such as foo_bar into FooBar.", camelcase),
		textFunction("chomp", "Removes one line ending from the end of a string.", rubytext.Chomp),
		textFunction("chop", "Removes the last character of a string, or a final CRLF.", rubytext.Chop),
		textFunction("strip", "Removes white space from both ends of a string.", rubytext.Strip),
		textFunction("lstrip", "Removes white space from the start of a string.", rubytext.Lstrip),
		textFunction("rstrip", "Removes white space from the end of a string.", rubytext.Rstrip),
		caseFunction("upcase", "Puts a string, or every string in a collection, in upper case.", rubytext.Upcase),
		caseFunction("downcase", "Puts a string, or every string in a collection, in lower case.", rubytext.Downcase),
		function.Define("join", "Array $values, String $separator?",
			"Joins the elements of an array, and of arrays in it, into one string.", join),
		function.Define("shellquote", "Variant[String, Undef, Array] *$words",
			"Quotes words for a Bourne shell and joins them with spaces.", shellquote),
	}
}

// textFunction changes a string, or each string of something iterable. Numbers pass unchanged.
func textFunction(name, doc string, change func(string) string) function.Function {
	one := func(v value.Value) (value.Value, error) {
		if text, ok := v.(value.String); ok {
			return value.String(change(string(text))), nil
		}
		return v, nil
	}
	const texts = "Variant[Array[Variant[String, Numeric]], Iterable[Variant[String, Numeric]]] $texts"
	return overloaded(name, doc,
		overload("Variant[String, Numeric] $text", func(c *function.Call) (value.Value, error) { return one(c.Args[0]) }),
		overload(texts, func(c *function.Call) (value.Value, error) {
			elements, err := iteratorOf(c).Collect()
			if err != nil {
				return nil, err
			}
			return mapArray(elements, one)
		}))
}

// caseFunction changes the case of a string, or of all the strings in a collection at any depth, keys included.
func caseFunction(name, doc string, change func(string) string) function.Function {
	var deeply func(v value.Value) (value.Value, error)
	deeply = func(v value.Value) (value.Value, error) {
		switch v := v.(type) {
		case value.String:
			return value.String(change(string(v))), nil
		case value.Integer, value.Float:
			return v, nil
		case value.Array:
			return mapArray(v, deeply)
		case *value.Hash:
			pairs, err := mapArray(v.Pairs(), deeply)
			return hashOfPairs(pairs), err
		}
		return nil, fmt.Errorf("%s() takes strings, numbers and collections of them, but found %s", name, types.Describe(v))
	}
	return function.Define(name, "Variant[String, Numeric, Collection] $text", doc,
		func(c *function.Call) (value.Value, error) { return deeply(c.Args[0]) })
}

func camelcase(text string) string {
	var joined strings.Builder
	for word := range strings.SplitSeq(text, "_") {
		joined.WriteString(rubytext.Capitalize(word))
	}
	return joined.String()
}

func join(c *function.Call) (value.Value, error) {
	elements := arg[value.Array](c, 0)
	separator := c.Text(1)
	if separator != "" && len(value.Flatten(elements...)) > function.MaxStringBytes/len(separator) {
		return nil, fmt.Errorf("the joined string would be larger than the limit of %d MiB", function.MaxStringBytes>>20)
	}
	return value.String(rubytext.Join(elements, separator)), nil
}

func shellquote(c *function.Call) (value.Value, error) {
	var words []string
	for _, v := range value.Flatten(function.LegacyArguments(c.Args)...) {
		word, ok := v.(value.String)
		if !ok {
			return nil, fmt.Errorf("shellquote() takes strings, but found %s", types.Describe(v))
		}
		words = append(words, quoteShellWord(string(word)))
	}
	return value.String(strings.Join(words, " ")), nil
}

func quoteShellWord(word string) string {
	const (
		// A word made of these characters needs no quotes.
		bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%_+=:,./-"
		// The shell acts on these characters even between double quotes.
		active = "!\"`$\\"
	)
	switch {
	case word != "" && strings.Trim(word, bare) == "":
		return word
	case strings.ContainsAny(word, active) && !strings.Contains(word, "'"):
		return "'" + word + "'"
	}
	quoted := []byte{'"'}
	for _, c := range []byte(word) {
		if strings.IndexByte(active, c) >= 0 {
			quoted = append(quoted, '\\')
		}
		quoted = append(quoted, c)
	}
	return string(append(quoted, '"'))
}
