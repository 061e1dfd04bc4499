// Extend is Bunraku with one more resource type and one more function.
package main

import (
	"github.com/bunraku-project/bunraku/cli"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

func main() {
	cli.Main(cli.Options{
		Types:     []resource.Type{bannerType()},
		Functions: []lang.Function{underline()},
	})
}
