package value_test

import (
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func ExampleHash() {
	settings := value.NewHash(2).Put("port", value.Integer(443)).Put("hosts", value.Strings("a", "b"))
	fmt.Println(string(value.AppendJSON(nil, settings)))
	// Output: {"port":443,"hosts":["a","b"]}
}

func ExampleSensitive() {
	fmt.Println(value.NewSensitive(value.String("hunter2")))
	// Output: Sensitive [value redacted]
}
