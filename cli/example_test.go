package cli_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/bunraku-project/bunraku/cli"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// This is the whole main function of a Bunraku that has one more Puppet function.
// The module in examples/extend adds a resource type too.
func ExampleMain() {
	shout := lang.Function{
		Name:      "acme::shout",
		Signature: "String $text",
		Run: func(_ context.Context, call lang.Call) (value.Value, error) {
			return value.String(strings.ToUpper(call.Arg(0).String())), nil
		},
	}
	cli.Main(cli.Options{Functions: []lang.Function{shout}})
}

// Every command of a program that calls Main knows its additions. Main ends the process, so this example
// starts such a program: "extended", which this package's tests provide, has the type lamp and the function acme::shout.
func Example() {
	scratch, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	const code = `lamp { 'desk': colour => acme::shout('red') }`
	apply := exec.Command("extended", "apply", "-e", code, "--vardir", scratch, "--confdir", scratch, "--codedir", scratch)
	output, err := apply.Output()
	firstLine, _, _ := strings.Cut(string(output), "\n")
	fmt.Println(firstLine)
	fmt.Println("error:", err)
	// Output:
	// changed   Lamp[desk] colour: changed from 'dark' to 'RED'
	// error: <nil>
}
