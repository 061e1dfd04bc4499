package diag

import (
	"math"
	"strings"
)

// Suggest returns "; did you mean 'x'?" for the candidate nearest to name, or "" if none is near. If several are
// equally near, the first in sort order wins.
func Suggest(name string, candidates []string) string {
	best := ""
	// A candidate is near if it differs in at most a third of the name, or in two characters.
	bestDistance := max(len(name)/3, 2) + 1
	for _, candidate := range candidates {
		if candidate == name || abs(len(candidate)-len(name)) > bestDistance {
			continue
		}
		distance := editDistance(name, candidate)
		isBetter := distance < bestDistance || distance == bestDistance && candidate < best
		if isBetter && distance < len(name) {
			best = candidate
			bestDistance = distance
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean '" + best + "'?"
}

// Nearest returns the candidate that is most like name, however poor the match, or "" if there is none. Case is ignored. A candidate that
// contains name, or is contained in it, is preferred to any other.
func Nearest(name string, candidates []string) string {
	name = strings.ToLower(name)
	best := ""
	bestScore := math.Inf(1)
	for _, candidate := range candidates {
		folded := strings.ToLower(candidate)
		score := float64(editDistance(name, folded)) / float64(max(len(name), len(folded), 1))
		if !strings.Contains(folded, name) && !strings.Contains(name, folded) {
			score++
		}
		if score < bestScore || score == bestScore && candidate < best {
			best = candidate
			bestScore = score
		}
	}
	return best
}

func abs(n int) int { return max(n, -n) }

// editDistance counts insertions, deletions, substitutions and swaps of neighbours.
func editDistance(a, b string) int {
	// These are the last three rows of the table of distances between the prefixes of a and b.
	older := make([]int, len(b)+1)
	previous := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			substitution := previous[j-1]
			if a[i-1] != b[j-1] {
				substitution++
			}
			row[j] = min(substitution, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, previous, row = previous, row, older
	}
	return previous[len(b)]
}
