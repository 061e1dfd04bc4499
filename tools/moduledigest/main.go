// Command moduledigest prints the digests that decide whether native types stand in for a module's Ruby.
//
//	go run ./tools/moduledigest MODULE...
//
// Each MODULE is a module's folder. A line gives the folder, a type, the digest, and the releases that are known to have it.
package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bunraku-project/bunraku/internal/ruby/digest"
	"github.com/bunraku-project/bunraku/pkg/providers"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: moduledigest MODULE...")
		os.Exit(2)
	}
	for _, module := range os.Args[1:] {
		err := printDigests(module)
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", module, err)
			os.Exit(1)
		}
	}
}

func printDigests(module string) error {
	lib := filepath.Join(module, "lib")
	_, err := os.Stat(lib)
	if err != nil {
		return err
	}
	for _, schema := range providers.Schemas() {
		if schema.Original == nil {
			continue
		}
		files, err := digest.Read([]string{lib}, schema.Original.Files)
		if err != nil {
			return err
		}
		if _, defined := files["puppet/type/"+schema.Name+".rb"]; !defined {
			continue
		}
		sum, err := files.Sum()
		if err != nil {
			return err
		}
		source, _ := schema.Original.Source(sum)
		fmt.Println(module, schema.Name, sum, cmp.Or(source.Releases, "unknown"))
	}
	return nil
}
