package rubytest

import (
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// Fill makes snippets from the lines of a text, which it repeats as needed. Each word that is a key of choices becomes one of its values.
//
// The snippets are the same in each run. Set SEED to a number in the environment for others.
func Fill(lines string, choices map[string][]string, count int) []string {
	seed, _ := strconv.ParseUint(os.Getenv("SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, 0))
	word := regexp.MustCompile(`\b[A-Z]+\b`)
	var choose func(name string) string
	choose = func(name string) string {
		values := choices[name]
		if len(values) == 0 {
			return name
		}
		chosen := values[random.IntN(len(values))]
		return word.ReplaceAllStringFunc(chosen, choose)
	}
	patterns := strings.Split(strings.TrimSpace(lines), "\n")
	snippets := make([]string, count)
	for i := range snippets {
		snippets[i] = word.ReplaceAllStringFunc(patterns[i%len(patterns)], choose)
	}
	return snippets
}
