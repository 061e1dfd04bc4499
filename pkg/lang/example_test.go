package lang_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func Example() {
	env, err := lang.OpenEnvironment(lang.Options{
		Code:    `package { ['git', 'vim']: ensure => installed }`,
		Schemas: providers.Schemas(),
	})
	if err != nil {
		log.Fatal(err)
	}
	compiled, err := env.Compile(context.Background(), lang.Node{Name: "web1"})
	env.Close()
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range compiled.Resources {
		if r.Type == "Package" {
			fmt.Println(r.Ref)
		}
	}
	// Output:
	// Package[git]
	// Package[vim]
}

func ExampleFunction() {
	shout := lang.Function{
		Name:      "acme::shout",
		Signature: "String $text",
		Run: func(_ context.Context, call lang.Call) (value.Value, error) {
			return value.String(strings.ToUpper(call.Arg(0).String())), nil
		},
	}
	env, err := lang.OpenEnvironment(lang.Options{Code: `notice(acme::shout('hello'))`, Functions: []lang.Function{shout}})
	if err != nil {
		log.Fatal(err)
	}
	node := lang.Node{Name: "web1", Log: func(message lang.Message) { fmt.Println(message.Text) }}
	_, err = env.Compile(context.Background(), node)
	env.Close()
	if err != nil {
		log.Fatal(err)
	}
	// Output: HELLO
}

func ExampleEnvironment_Compile_error() {
	env, err := lang.OpenEnvironment(lang.Options{Code: "class web { fail('no port') }\ninclude web"})
	if err != nil {
		log.Fatal(err)
	}
	defer env.Close()
	_, err = env.Compile(context.Background(), lang.Node{Name: "web1"})
	if located, ok := errors.AsType[*diag.Error](err); ok {
		fmt.Printf("line %d: %s\n", located.Line, located.Message)
		for _, frame := range located.Chain {
			fmt.Printf("in %s, from line %d\n", frame.Name, frame.Line)
		}
	}
	// Output:
	// line 1: no port
	// in Class[Web], from line 2
}
