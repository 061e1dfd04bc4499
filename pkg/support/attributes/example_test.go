package attributes_test

import (
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func ExampleRead() {
	parameters := value.NewHash(2).Put("port", value.String("8080")).Put("enable", value.String("yes"))
	given := attributes.Read(parameters)
	port := given.Int("port", 80, 1)
	enable := given.Bool("enable", false)
	ensure := given.Choice("ensure", "present", "absent")
	fmt.Println(port, enable, ensure, given.Err())
	// Output: 8080 true present <nil>
}
