package main

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// maxSteps bounds the work of one example.
const maxSteps = 5_000_000

// unsupportedHelpers names the helpers of mspec that start processes or write files. An example that calls one is refused.
const unsupportedHelpers = "ruby_exe ruby_cmd tmp touch mkdir_p rm_r cp new_io new_fd argf argv new_datetime with_timezone"

// programCache keeps the trees of mspec and of the fixtures, which many files load.
type programCache struct{ byPath sync.Map }

func (c *programCache) parse(path string) (*syntax.Program, error) {
	if known, found := c.byPath.Load(path); found {
		return known.(*syntax.Program), nil
	}
	program, err := vm.ParseFile(path)
	if err == nil {
		c.byPath.Store(path, program)
	}
	return program, err
}

// host is the Go side of harness.rb.
type host struct {
	spent   int
	results []result
}

// interpret runs a spec file in a new machine.
func (s *suite) interpret(path string) ([]result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timePerFile)
	defer cancel()
	h := &host{}
	m := vm.New(s.library, vm.Options{
		Context:  ctx,
		Spend:    h.spend,
		LoadPath: func() []string { return []string{s.mspecLib} },
		Parse:    s.parse,
		// When the machine believes that real Ruby is there, it refuses to write files and to run commands.
		HasRuby: func() bool { return true },
	})
	_, err := m.Run(func() vm.Value {
		h.define(m)
		s.loadHarness(m)
		return nil
	})
	if err != nil {
		return nil, err
	}
	_, err = m.Run(func() vm.Value {
		harness := m.Constant(m.Class("Object"), "Harness")
		return m.Send(harness, "run", vm.NewString(path))
	})
	if err != nil {
		h.results = append(h.results, result{name: outsideExamples + "running", outcome: refused, detail: err.Error()})
	}
	return h.results, nil
}

// loadHarness loads mspec. mspec needs two things that the interpreter lacks, so stubs are defined while it loads and
// are replaced by refusals before any spec runs.
func (s *suite) loadHarness(m *vm.Machine) {
	object := m.Class("Object")
	hash := m.Class("Hash")
	// The keys of mspec's one such hash are exceptions, which are compared by identity anyway.
	m.DefineMethod(hash, "compare_by_identity", vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Self }))
	config := &vm.Class{IsModule: true}
	sizes := vm.NewHash()
	limits := vm.NewHash()
	sizes.Default = 8
	limits.Set(m, vm.NewString("FIXNUM_MAX"), math.MaxInt/2)
	limits.Set(m, vm.NewString("FIXNUM_MIN"), math.MinInt/2)
	m.SetConstant(object, "RbConfig", config)
	m.SetConstant(config, "SIZEOF", sizes)
	m.SetConstant(config, "LIMITS", limits)
	m.Load(s.harness)
	m.DefineMethod(hash, "compare_by_identity", refusing("Hash#compare_by_identity"))
	m.DefineMethod(m.SingletonClass(config), "const_missing", refusing("RbConfig"))
}

// refusing returns a method that refuses every call, as something that the interpreter lacks.
func refusing(what string) vm.Builtin {
	return vm.Func(0, vm.Many, func(c vm.Call) vm.Value { return c.Refuse("%s", what) })
}

func (s *suite) parse(path string) (*syntax.Program, error) {
	// mspec's helper for temporary files starts to work as soon as it is loaded.
	if path == s.helper() || path == filepath.Join(s.mspecLib, "mspec", "helpers", "tmp.rb") {
		return syntax.Parse(&diag.Source{Name: path})
	}
	return s.programs.parse(path)
}

func (h *host) spend(steps int) error {
	h.spent += steps
	if h.spent > maxSteps {
		h.spent = 0
		return errors.New("too many steps")
	}
	return nil
}

// define gives harness.rb the module Host, and makes the unsupported helpers refuse.
func (h *host) define(m *vm.Machine) {
	module := &vm.Class{IsModule: true}
	m.SetConstant(m.Class("Object"), "Host", module)
	singleton := m.SingletonClass(module)
	m.DefineMethod(singleton, "isolate", vm.Func(0, 0, h.isolate))
	m.DefineMethod(singleton, "skip?", vm.Func(1, 1, func(vm.Call) vm.Value { return false }))
	m.DefineMethod(singleton, "report", vm.Func(3, 3, func(c vm.Call) vm.Value {
		name := c.Text(c.Args[0])
		ending := outcome(c.Text(c.Args[1]))
		detail := c.Text(c.Args[2])
		h.results = append(h.results, result{name: name, outcome: ending, detail: detail})
		return nil
	}))
	for name := range strings.FieldsSeq(unsupportedHelpers) {
		m.DefineMethod(m.Class("Object"), name, refusing("the helper "+name))
	}
}

// isolate runs a block so that a refusal ends only that. It gives nil, or else the outcome and its reason.
func (h *host) isolate(c vm.Call) vm.Value {
	h.spent = 0
	_, err := c.Run(func() vm.Value { return c.Yield(c.Block) })
	if err == nil {
		return nil
	}
	ending := refused
	detail := err.Error()
	exception, raised := errors.AsType[*vm.Error](err)
	if raised && exception.Class != "SkippedSpecError" {
		ending = failed
		detail = exception.Class + ": " + detail
	}
	if vm.IsJump(err) || strings.Contains(detail, "a fault in Bunraku") {
		ending = failed
	}
	return vm.NewStrings([]string{string(ending), detail})
}
