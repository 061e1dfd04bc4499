package cli

import "testing"

func TestAResourcesTitleKeepsItsOwnQuotes(t *testing.T) {
	for resource, want := range map[string]string{
		`File['/a']`: "/a", `File["/a"]`: "/a", `Exec[echo 'hi']`: "echo 'hi'", `Exec['a b' 'c']`: "'a b' 'c'", `Exec["echo 'hi'"]`: "echo 'hi'",
	} {
		f := reportsFlags{resource: resource}
		if err := f.complete(nil, 0); err != nil || f.query.Title != want {
			t.Errorf("%s gave %q, %v", resource, f.query.Title, err)
		}
	}
}
