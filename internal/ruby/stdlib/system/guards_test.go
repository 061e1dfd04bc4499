package system_test

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/system"
	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

func run(t *testing.T, m *vm.Machine, code string) (vm.Value, error) {
	t.Helper()
	program, err := syntax.Parse(&diag.Source{Name: "snippet.rb", Text: code})
	if err != nil {
		t.Fatal(err)
	}
	return m.Run(func() vm.Value { return m.Execute(program) })
}

func TestEffectsAreLeftToRubyWhereItIsInstalled(t *testing.T) {
	t.Chdir(t.TempDir())
	classes := library()
	for _, code := range []string{
		`File.write("f", "")`, `File.open("f", "a")`, `File.new("f", File::CREAT)`, `File.open(".") { |f| f.chmod(0o700) }`,
		`File.delete("f")`, `File.rename("f", "g")`, `File.symlink("f", "g")`, `File.chmod(0o700, ".")`, `File.utime(0, 0, ".")`,
		`Dir.mkdir("d")`, `Dir.rmdir("d")`, `Dir.mktmpdir("d", ".")`, `Tempfile.new("f", ".")`, `Tempfile.create("f", ".")`,
		`FileUtils.mkdir_p("d")`, `FileUtils.rm_f("f")`, `Pathname("f").write("")`,
		"`touch f`", `system("touch f")`, `IO.popen("touch f")`, `Open3.capture3("touch f")`,
	} {
		_, err := run(t, vm.New(classes, vm.Options{HasRuby: func() bool { return true }}), code)
		if _, refused := errors.AsType[*syntax.UnsupportedError](err); !refused {
			t.Errorf("%s gives %v", code, err)
		}
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("the refused code made %v", left)
	}
}

func TestReleaseClosesFilesAndKeepsTheirData(t *testing.T) {
	t.Chdir(t.TempDir())
	m := vm.New(library(), vm.Options{})
	if _, err := run(t, m, `$file = File.new("f", "w") << "data"; $temporary = Tempfile.new("t", "."); 1000.times { File.new("f") }`); err != nil {
		t.Fatal(err)
	}
	system.Release(m)
	if _, err := run(t, m, `$file << "more"`); err == nil {
		t.Error("the file is still open")
	}
	data, _ := os.ReadFile("f")
	left, _ := os.ReadDir(".")
	if string(data) != "data" || len(left) != 1 {
		t.Errorf("the file holds %q, and the folder %v", data, left)
	}
}

func TestEndlessWorkIsStopped(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no /dev/zero")
	}
	t.Chdir(t.TempDir())
	for _, code := range []string{
		`File.read("/dev/zero")`,
		`File.new("/dev/zero").gets`,
		`s = StringIO.new; s.pos = 2**40; s.write("x")`,
		`Dir.glob("{a,b}" * 60)`,
		`%w[a b c d].each { |name| File.symlink(".", name) }; Dir.glob("*/" * 30)`,
	} {
		left := 100_000
		m := vm.New(library(), vm.Options{Spend: func(steps int) error {
			left -= steps
			if left < 0 {
				return errors.New("too many steps")
			}
			return nil
		}})
		_, err := run(t, m, code)
		if _, rescuable := errors.AsType[*vm.Error](err); err == nil || rescuable {
			t.Errorf("%s gives %v", code, err)
		}
	}
}
