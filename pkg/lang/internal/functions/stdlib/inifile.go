package stdlib

import (
	"fmt"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func inifileFunctions(r release) []function.Function {
	if !r.atLeast(2, 0) || r.atLeast(7, 0) {
		return nil
	}
	f := function.Define("create_ini_settings", "Hash $sections, Hash $defaults?", "Declares an ini_setting for each setting of each section of a hash.", createIniSettings)
	if !r.atLeast(4, 2) {
		f.Legacy = true
		return []function.Function{f}
	}
	return moved("inifile", true, f)
}

func createIniSettings(c *function.Call) (value.Value, error) {
	sections, defaults := arg[*value.Hash](c, 0), value.NewHash(0).Merge(arg[*value.Hash](c, 1))
	path, _ := defaults.Merge(sections).Lookup("path")
	resources := value.NewHash(0)
	for section, content := range sections.All() {
		settings, ok := content.(*value.Hash)
		if !ok {
			return nil, needs(c, "a Hash of settings for the section '"+section.String()+"'", content)
		}
		if !value.Truthy(path) {
			return nil, failf(c, "needs a path among its defaults")
		}
		for setting, given := range settings.All() {
			attributes, ok := given.(*value.Hash)
			if !ok {
				attributes = value.NewHash(1).Put("value", given)
			}
			title := fmt.Sprintf("%s [%s] %s", rubytext.ToS(path), rubytext.ToS(section), rubytext.ToS(setting))
			resources.Put(title, value.NewHash(3).Put("ensure", value.String("present")).Put("section", section).Put("setting", setting).Merge(attributes))
		}
	}
	return c.Scope.Call(c.Pos, "create_resources", function.LegacyArguments(value.Array{value.String("ini_setting"), resources, defaults}), nil)
}
