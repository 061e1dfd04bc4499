//go:build unix

package packages_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

func onWindows(t *testing.T, name, version string) (*applytest.Site, *packages.Windows) {
	s, machine := applytest.New(t), &packages.Windows{Name: name, Version: version}
	s.Use("package", machine.NewProvider)
	s.Put("a.msi=first", "b.exe")
	return s, machine
}

func TestAFutileInstallerRunsAgainOnlyAfterAChange(t *testing.T) {
	s, machine := onWindows(t, "VLC media player", "3")
	machine.List("other", "Videos", "1")
	tries := func(attributes, complaint string, want int) {
		t.Helper()
		for range 2 {
			s.Fails("package { 'Video': "+attributes+" }", complaint)
		}
		if len(machine.Lines) != want {
			t.Fatalf("with %s the installers that have run are %q, want %d", attributes, machine.Lines, want)
		}
	}
	tries("source => '~/a.msi'", "the nearest DisplayName is 'VLC media player'", 1)
	s.Put("a.msi=second")
	tries("source => '~/a.msi'", "not in Add/Remove Programs", 2)
	tries("source => '~/b.exe'", "not in Add/Remove Programs", 3)
	machine.Name = "Video"
	tries("source => '~/b.exe', ensure => '3.0'", "listed with version '3' and not '3.0'", 4)
	tries("source => '~/c.exe', ensure => '3.0'", "the source cannot be read", 4)
	tries("source => '~/c.zip', ensure => '3.0'", "must end in .msi or .exe", 4)
}

func TestAPackageThatIsListedLateCanBeInstalledAgain(t *testing.T) {
	s, machine := onWindows(t, "Bootstrapper", "1")
	const code = "package { 'Late': source => '~/b.exe' }"
	s.Fails(code, "the installer succeeded, but")
	machine.List("late", "Late", "1")
	s.Apply(code, "")
	s.Converge("package { 'Late': ensure => absent }", "Package[Late] ensure")
	machine.Name = "Late"
	s.Converge(code, "Package[Late] ensure")
}

func TestANewerRecordOfInstallsIsRefused(t *testing.T) {
	s, _ := onWindows(t, "Other", "1")
	const code = "package { 'Tool': source => '~/b.exe' }"
	s.Fails(code, "the installer succeeded, but")
	s.Must(os.WriteFile(filepath.Join(s.Options.VarDir, "state/providers/unlisted_packages.json"), []byte(`{"version":2,"packages":[]}`), 0o600))
	s.Fails(code, "is in format 2")
}

func TestEveryEntryOfANameIsRemoved(t *testing.T) {
	s, machine := onWindows(t, "", "")
	machine.List(`C:\a b\remove`, "Tool", "9")
	machine.List("{01234567-89AB-CDEF-0123-456789ABCDEF}", "Tool", "10")
	machine.List("KB123456", "Tool", "11")
	s.Apply("package { 'Tool': ensure => '9'; 'tool': ensure => absent }", "")
	s.Converge("package { 'Tool': ensure => absent, uninstall_options => [{ 'A' => 'b c' }] }", "Package[Tool] ensure")
	s.Expect("the commands", strings.Join(machine.Lines, "\n"), `
		msiexec /qn /norestart /x {01234567-89AB-CDEF-0123-456789ABCDEF} A="b c"
		"C:\a b\remove.exe" A="b c"`)
}

func TestAPurgeSparesWhatIsDeclaredByItsCode(t *testing.T) {
	s, machine := onWindows(t, "", "")
	machine.List("{01234567-89AB-CDEF-0123-456789ABCDEF}", "Wanted", "1")
	machine.List("stray", "Stray", "1")
	s.Converge("package { tool: name => '{01234567-89ab-cdef-0123-456789abcdef}' } resources { package: purge => true }", "Package[Stray] ensure")
}
