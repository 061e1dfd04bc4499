package cron

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// readSchedule adds the declared time fields to wanted, as they are written in a crontab.
func readSchedule(a *attributes.Reader, wanted *value.Hash) {
	special := a.Choice("special", "", "absent", "reboot", "yearly", "annually", "monthly", "weekly", "daily", "midnight", "hourly")
	if special != "" {
		wanted.Put("special", value.String(special))
	}
	for _, name := range timeFields() {
		if !a.Has(name) {
			continue
		}
		words := a.Texts(name)
		if len(words) == 0 || words[0] == "*" || words[0] == "absent" {
			wanted.Put(name, resource.Absent)
			continue
		}
		if special != "" && special != "absent" {
			a.Fail("give either special or %s", name)
		}
		for i := range words {
			words[i] = timeWord(a, name, words[i])
		}
		wanted.Put(name, value.Strings(words...))
	}
}

// timeWord checks one number, name, range or step, and turns a name into its number.
func timeWord(a *attributes.Reader, field, word string) string {
	least := 0
	most := 59
	names := ""
	switch field {
	case "hour":
		most = 23
	case "monthday":
		least = 1
		most = 31
	case "month":
		least = 1
		most = 12
		names = "january february march april may june july august september october november december"
	case "weekday":
		most = 7
		names = "sunday monday tuesday wednesday thursday friday saturday"
	}
	isName := func(name string) bool { return strings.EqualFold(word, name) || strings.EqualFold(word, name[:3]) }
	if i := slices.IndexFunc(strings.Fields(names), isName); i >= 0 {
		return strconv.Itoa(least + i)
	}
	span, step, stepped := strings.Cut(word, "/")
	from, to, ranged := strings.Cut(span, "-")
	number, _ := strconv.Atoi(word)
	isNumber := isDigits(word) && least <= number && number <= most
	isSpan := stepped && span == "*" || ranged && isDigits(from) && isDigits(to)
	hasValidStep := !stepped || isDigits(step)
	isValid := isNumber || isSpan && hasValidStep
	if !isValid {
		a.Refuse(field, "a number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most)+", a range, a step, or an array of them")
	}
	return word
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
