package stdlib

import (
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const jsonOptions = "Struct[{indent => Optional[String], space => Optional[String], space_before => Optional[String], " +
	"object_nl => Optional[String], array_nl => Optional[String], allow_nan => Optional[Boolean], max_nesting => Optional[Integer[-1]]}]"

func toJSON(c *function.Call) (value.Value, error) {
	text, err := rubytext.JSONLayout{MaxNesting: rubytext.JSONNesting}.Generate(c.Args[0])
	return value.String(text), err
}

func toPrettyJSON(c *function.Call) (value.Value, error) {
	data, options, layout := c.Args[0], arg[*value.Hash](c, 2), rubytext.PrettyJSON()
	if value.Truthy(c.Arg(1)) {
		data = withoutUndef(data)
	}
	for name, text := range layout.Texts() {
		if given, _ := options.Lookup(name); !value.IsUndef(given) {
			*text = given.String()
		}
	}
	if given, found := options.Lookup("max_nesting"); found {
		limit, _ := given.(value.Integer)
		layout.MaxNesting = int(limit)
	}
	text, err := layout.Generate(data)
	return value.String(text + "\n"), err
}
