package system

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

func dirMethods() vm.Methods {
	return vm.Methods{
		"pwd getwd":      vm.Func(0, 0, func(c vm.Call) vm.Value { return vm.NewString(WorkingFolder(c.Machine)) }),
		"exist? exists?": fileTests()["directory?"],
	}
}
