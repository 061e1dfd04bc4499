package diag_test

import (
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

func ExampleErrorf() {
	source := &diag.Source{Name: "site.pp", Text: "include wbe\n"}
	hint := diag.Suggest("wbe", []string{"db", "web"})
	fmt.Println(diag.Errorf(source.At(8), "there is no class wbe%s", hint))
	// Output: site.pp:1:9: there is no class wbe; did you mean 'web'?
}
