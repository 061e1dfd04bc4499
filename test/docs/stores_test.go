package docs_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// storeDeclaration matches a store's name on a line that is about a bucket or a stream. Environment variables have the same prefix.
var storeDeclaration = regexp.MustCompile(`(?:[Bb]ucket|[Ss]tream|\.open\(|name:).*?"(BUNRAKU_[A-Z_]+)"`)

func TestEveryStoreIsListed(t *testing.T) {
	const listPage = "docs/reference/stores.md"
	tree := os.DirFS(moduleRoot)
	list := read(t, tree, listPage)
	found := 0
	for _, file := range sourceFiles(t, tree) {
		if !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			continue
		}
		for _, match := range storeDeclaration.FindAllStringSubmatch(read(t, tree, file), -1) {
			found++
			if !strings.Contains(list, "| `"+match[1]+"` |") {
				t.Errorf("%s declares the store %s, which has no row in %s", file, match[1], listPage)
			}
		}
	}
	if found == 0 {
		t.Error("found no store in the code")
	}
}
