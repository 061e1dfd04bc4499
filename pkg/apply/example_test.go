package apply_test

import (
	"context"
	"fmt"
	"log"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
)

func ExampleRun() {
	ctx := context.Background()
	env, err := lang.OpenEnvironment(lang.Options{Code: `notify { 'hello': }`, Schemas: providers.Schemas()})
	if err != nil {
		log.Fatal(err)
	}
	compiled, err := env.Compile(ctx, lang.Node{Name: "web1"})
	env.Close()
	if err != nil {
		log.Fatal(err)
	}
	report, err := apply.Run(ctx, compiled, apply.Options{Types: providers.Types(), Noop: true})
	if err != nil {
		log.Fatal(err)
	}
	for _, status := range report.Resources {
		for _, event := range status.Events {
			fmt.Println(status.Ref(), event.Property, event.Status)
		}
	}
	// Output: Notify[hello] message noop
}
