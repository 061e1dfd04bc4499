package function

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// signature is the parsed form of [Overload.Signature].
type signature struct {
	parameters []parameter
	// least and most bound the number of arguments.
	least, most int
	block       blockParameter
}

type parameter struct {
	name     string
	dataType value.Type
}

// blockParameter says whether a function takes a lambda, and the least and the most arguments that it passes to the lambda.
type blockParameter struct {
	accepted, required bool
	least, most        int
}

func parseSignature(text string, resolve func(string) (value.Type, bool)) (signature, error) {
	if resolve == nil {
		resolve = types.Builtin
	}
	var s signature
	if at := strings.LastIndex(text, "&block"); at >= 0 {
		var err error
		if s.block, err = parseBlock(text[at+len("&block"):]); err != nil {
			return s, err
		}
		text = text[:at]
	}
	for text = strings.Trim(text, ", "); text != ""; {
		dollar := nameStart(text)
		if dollar < 0 {
			return s, errors.New("a parameter has no name")
		}
		typeText := strings.TrimRight(text[:dollar], " *+")
		// The character before the "$" is "*" or "+" for a repeated parameter, and otherwise a space.
		marker := text[dollar-1]
		name, rest, _ := strings.Cut(text[dollar+1:], ",")
		name, optional := strings.CutSuffix(name, "?")
		dataType, err := types.Parse(typeText, resolve)
		if err != nil {
			return s, err
		}
		s.parameters = append(s.parameters, parameter{name, dataType})
		s.most = len(s.parameters)
		if marker != ' ' {
			s.most = math.MaxInt
		}
		if !optional && marker != '*' {
			s.least = len(s.parameters)
		}
		text = strings.TrimSpace(rest)
	}
	return s, nil
}

// nameStart finds the first "$" that stands outside the brackets of a type.
func nameStart(text string) int {
	depth := 0
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '[':
			depth++
		case ']':
			depth--
		case '$':
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}

// parseBlock reads the text that follows "&block" in a signature, such as "(1, 2)?".
func parseBlock(text string) (blockParameter, error) {
	counts, optional := strings.CutSuffix(text, "?")
	block := blockParameter{accepted: true, required: !optional, most: math.MaxInt}
	if counts == "" {
		return block, nil
	}
	least, most, ranged := strings.Cut(strings.Trim(counts, "()"), ",")
	if !ranged {
		most = least
	}
	var leastErr, mostErr error
	block.least, leastErr = strconv.Atoi(strings.TrimSpace(least))
	block.most, mostErr = strconv.Atoi(strings.TrimSpace(most))
	if err := errors.Join(leastErr, mostErr); err != nil {
		return block, fmt.Errorf("the block's counts: %w", err)
	}
	return block, nil
}
