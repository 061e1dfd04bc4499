package escapes

import (
	"encoding/base64"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func base64Definition() vm.Definition {
	return vm.Definition{Name: "Base64", IsModule: true, Functions: vm.Methods{
		"encode64": vm.Func(1, 1, func(c vm.Call) vm.Value {
			return c.Send(vm.NewArray(c.Args[0]), "pack", vm.NewString("m"))
		}),
		"decode64":        vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Send(c.Args[0], "unpack1", vm.NewString("m")) }),
		"strict_encode64": vm.Func(1, 1, func(c vm.Call) vm.Value { return encode(c, base64.StdEncoding) }),
		"strict_decode64": vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Send(c.Args[0], "unpack1", vm.NewString("m0")) }),
		"urlsafe_encode64": vm.Func(1, 2, func(c vm.Call) vm.Value {
			padding, given := c.Options("padding")["padding"]
			c.CheckArity(len(c.Args), 1, 1)
			if given && !vm.Truthy(padding) {
				return encode(c, base64.RawURLEncoding)
			}
			return encode(c, base64.URLEncoding)
		}),
		"urlsafe_decode64": vm.Func(1, 1, func(c vm.Call) vm.Value {
			source, ok := c.Args[0].(*vm.String)
			if !ok {
				c.Refuse("Base64.urlsafe_decode64 of a %s", c.TypeName(c.Args[0]))
			}
			text := strings.NewReplacer("-", "+", "_", "/").Replace(source.Text())
			if !strings.HasSuffix(text, "=") {
				missing := (4 - len(text)%4) % 4
				text += strings.Repeat("=", missing)
			}
			return c.Send(vm.NewString(text), "unpack1", vm.NewString("m0"))
		}),
	}}
}

func encode(c vm.Call, encoding *base64.Encoding) vm.Value {
	text := c.Text(c.Args[0])
	charge(c.Machine, text, 2)
	return vm.NewEncoded(encoding.EncodeToString([]byte(text)), vm.ASCII)
}
