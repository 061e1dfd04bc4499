// Package docs_test checks that the manual agrees with the repository: its links, the pages that code names, and its list of stores.
// The commands of the start pages are run in test/e2e.
package docs_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const moduleRoot = "../.."

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan     = regexp.MustCompile("`[^`\n]*`")
	link         = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)
	pageInCode   = regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, problem := range brokenLinks(t, os.DirFS(moduleRoot)) {
		t.Error(problem)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	tree := fstest.MapFS{
		"a.md": {Data: []byte("# A\n[1](docs/b.md#the-x-flag) [2](#a) [3](https://example.com) `[4](code)`\n" +
			"[5](docs/b.md#comment) [6](gone.md) [7](docs/b.md#twice-1) [8](docs)\n")},
		"docs/b.md": {Data: []byte("## The `x` flag\n```sh\n# comment\n```\n## Twice\n## Twice\n[9](../a.md#b)\n")},
	}
	want := []string{
		"a.md: docs/b.md has no heading #comment",
		"a.md: there is no gone.md",
		"docs/b.md: a.md has no heading #b",
	}
	if got := brokenLinks(t, tree); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryPageThatCodeNamesExists(t *testing.T) {
	tree := os.DirFS(moduleRoot)
	for _, file := range sourceFiles(t, tree) {
		// This package's own examples name pages that do not exist.
		if path.Ext(file) == ".md" || path.Dir(file) == "test/docs" {
			continue
		}
		for _, mention := range pageInCode.FindAllString(read(t, tree, file), -1) {
			page, anchor, _ := strings.Cut(mention, "#")
			if err := checkTarget(t, tree, page, anchor); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	tree := os.DirFS(moduleRoot + "/docs")
	listed := linksOf(read(t, tree, "README.md"))
	for _, file := range sourceFiles(t, tree) {
		if path.Ext(file) == ".md" && file != "README.md" && !slices.Contains(listed, file) {
			t.Errorf("docs/README.md has no link to %s", file)
		}
	}
}

// brokenLinks describes each relative link in a tree's Markdown files that leads to no file or no heading.
func brokenLinks(t *testing.T, tree fs.FS) (problems []string) {
	for _, file := range sourceFiles(t, tree) {
		if path.Ext(file) != ".md" {
			continue
		}
		for _, address := range linksOf(read(t, tree, file)) {
			if strings.Contains(address, "://") {
				continue
			}
			relative, anchor, _ := strings.Cut(address, "#")
			target := file
			if relative != "" {
				target = path.Join(path.Dir(file), relative)
			}
			if err := checkTarget(t, tree, target, anchor); err != nil {
				problems = append(problems, file+": "+err.Error())
			}
		}
	}
	return problems
}

func checkTarget(t *testing.T, tree fs.FS, file, anchor string) error {
	if _, err := fs.Stat(tree, file); err != nil {
		return fmt.Errorf("there is no %s", file)
	}
	if anchor != "" && !slices.Contains(anchorsOf(read(t, tree, file)), anchor) {
		return fmt.Errorf("%s has no heading #%s", file, anchor)
	}
	return nil
}

func linksOf(page string) (addresses []string) {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		addresses = append(addresses, match[1])
	}
	return addresses
}

// anchorsOf returns the anchors that GitHub gives to a page's headings. It numbers a heading that is repeated.
func anchorsOf(page string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchor := notInAnchors.ReplaceAllString(strings.ToLower(match[1]), "")
		anchor = strings.ReplaceAll(anchor, " ", "-")
		if seen[anchor] == 0 {
			anchors = append(anchors, anchor)
		} else {
			anchors = append(anchors, fmt.Sprintf("%s-%d", anchor, seen[anchor]))
		}
		seen[anchor]++
	}
	return anchors
}

// sourceFiles lists a tree's files, without those that tools have built or fetched.
func sourceFiles(t *testing.T, tree fs.FS) (files []string) {
	err := fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := strings.HasPrefix(entry.Name(), ".") && file != "." && file != ".ci"
		isOutput := file == "bin" || file == "dist" || entry.Name() == "node_modules" || entry.Name() == "__pycache__"
		if entry.IsDir() && (isHidden || isOutput) {
			return fs.SkipDir
		}
		// `go build ./cmd/bunraku` leaves the binary at the top.
		if entry.Type().IsRegular() && file != "bunraku" {
			files = append(files, file)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func read(t *testing.T, tree fs.FS, file string) string {
	t.Helper()
	content, err := fs.ReadFile(tree, file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
