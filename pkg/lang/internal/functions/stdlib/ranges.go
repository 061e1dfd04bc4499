package stdlib

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxRange is where stdlib cuts a range short.
const maxRange = 1_000_000

func rangeFunctions() []function.Function {
	return []function.Function{
		legacy("range", "Any $start, Any $stop?, Any $step?"+ignored, "Returns the integers or strings from one to another, which may also be written as 'a..z'.", makeRange),
		legacy("values_at", "Array $array, Any $indexes"+ignored, "Returns the elements at the given indexes, or ranges of them such as '2-4'.", valuesAt),
	}
}

// cutRange reads "a..b", "a-b", or "a...b", which leaves out its end.
func cutRange(text string) (start, stop string, exclusive, ok bool) {
	for _, separator := range []string{"...", "..", "-"} {
		if start, stop, found := strings.Cut(text, separator); found {
			return start, stop, separator == "...", true
		}
	}
	return "", "", false, false
}

var isWord = pattern(`^\w+$`)

func makeRange(c *function.Call) (value.Value, error) {
	start, stop, step, exclusive := c.Args[0], c.Arg(1), int64(1), false
	if len(c.Args) == 1 {
		from, to, open, ok := cutRange(rubytext.Chomp(c.Text(0)))
		if !ok || !isWord(from) || !isWord(to) {
			return nil, needs(c, "two ends, or a string such as '1..5'", start)
		}
		start, stop, exclusive = value.String(from), value.String(to), open
	}
	if len(c.Args) > 2 {
		n, err := toInteger(c, c.Args[2])
		if step = max(n, -n); err != nil || step <= 0 {
			return nil, needs(c, "a step that is a number other than 0", c.Args[2])
		}
	}
	if !anyLine(start.String(), isDigits) {
		return stringRange(c, rubytext.ToS(start), rubytext.ToS(stop), step, exclusive)
	}
	first, firstErr := toInteger(c, start)
	last, lastErr := toInteger(c, stop)
	if exclusive {
		last--
	}
	numbers := value.Array{}
	for n := first; first <= n && n <= last && len(numbers) < maxRange; n += step {
		numbers = append(numbers, value.Integer(n))
	}
	return numbers, cmp.Or(firstErr, lastErr, c.Scope.Spend(len(numbers)/16))
}

// stringRange counts as Ruby's String#upto does.
func stringRange(c *function.Call, start, stop string, step int64, exclusive bool) (value.Value, error) {
	texts, next, size := value.Array{}, rubytext.Successor, 0
	if start > stop {
		return texts, nil
	}
	if len(start) == 1 && len(stop) == 1 {
		next = func(text string) string { return string([]byte{text[0] + 1}) }
	}
	beyond := next(stop)
	for text, i := start, int64(0); len(texts) < maxRange && text != beyond && (!exclusive || text != stop); i++ {
		if i%step == 0 {
			texts, size = append(texts, value.String(text)), size+len(text)
		}
		if err := cmp.Or(c.Scope.Spend(1), checkSize(c, 1, size)); err != nil {
			return nil, err
		}
		if text = next(text); text == "" || len(text) > len(stop) {
			break
		}
	}
	return texts, nil
}

func isLetter(b byte) bool       { return 'a' <= b|0x20 && b|0x20 <= 'z' }
func isDigit(b byte) bool        { return '0' <= b && b <= '9' }
func isAlphanumeric(b byte) bool { return isLetter(b) || isDigit(b) }

func valuesAt(c *function.Call) (value.Value, error) {
	array, indexes, picked := arg[value.Array](c, 0), value.Flatten(c.Args[1]), value.Array{}
	if len(indexes) == 0 {
		return nil, failf(c, "needs at least one index")
	}
	for _, index := range indexes {
		from, to, exclusive, isRange := cutRange(index.String())
		if !isRange {
			from, to = index.String(), index.String()
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if !isDigits(from+to) || cmp.Or(firstErr, lastErr) != nil || first > last || last >= len(array) {
			return nil, needs(c, fmt.Sprintf("an index from 0 to below %d, or a rising range of them", len(array)), index)
		}
		if !exclusive {
			last++
		}
		if picked = append(picked, array[first:last]...); len(picked) > function.MaxElements {
			return nil, tooMany(c)
		}
	}
	return withoutUndef(picked), nil
}
