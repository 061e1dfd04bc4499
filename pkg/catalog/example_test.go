package catalog_test

import (
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/catalog"
)

func ExampleParseRef() {
	ref, ok := catalog.ParseRef("File[/etc/motd]")
	fmt.Println(ref.Type, ref.Title, ok)
	// Output: File /etc/motd true
}
