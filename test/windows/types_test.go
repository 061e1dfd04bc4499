//go:build linux

package windows

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// converges applies code that changes something, and then again to no effect. It returns the first output.
func converges(t *testing.T, code string) string {
	t.Helper()
	output := apply(t, 2, code)
	apply(t, 0, code)
	return output
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got := read(t, path); got != want {
		t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func TestPackages(t *testing.T) {
	dir := folder(t, map[string]string{"my depot/.keep": ""}) + "/my depot"
	code := buildMSI(t, dir+"/product.msi", "Sample Product", "1.2.3")
	buildInstaller(t, dir+"/setup.exe", "Sample Tool", "2.0")
	buildInstaller(t, dir+"/web.exe", "Sample Download", "1")
	web := httptest.NewServer(http.FileServer(http.Dir(hostPath(dir))))
	defer web.Close()

	mentions(t, converges(t, fmt.Sprintf(`
		package { 'Sample Product': ensure => '1.2.3', source => '%[1]s/product.msi', install_options => [{ 'GREETING' => 'good day' }] }
		package { 'Sample Tool': ensure => '2.0', source => '%[1]s/setup.exe', install_options => ['/32', '/exit=3010', 'a b', { '/D' => 'C:\x y' }] }
		package { 'Sample Download': source => '%[2]s/web.exe?token=1' }
		-> package { '%[3]s': ensure => '1.2.3' }`, dir, web.URL, strings.ToLower(code))), "needs a reboot")
	mentions(t, wine(t, 0, "reg", "query", `HKLM\Software\Sample Product`), "good day")
	// The installer has noted where it ran from: a folder of its own.
	mentions(t, wine(t, 0, "reg", "query", `HKLM\Software\Microsoft\Windows\CurrentVersion\Uninstall\Sample Download`), `\download.exe`)

	converges(t, `package { 'Sample Product': ensure => absent } package { 'Sample Tool': ensure => absent, uninstall_options => '/S' }`)
	holds(t, dir+"/setup.exe.log", "setup /32 /exit=3010 \"a b\" /D=\"C:\\x y\"\nsetup /uninstall /32 /S\n")
	holds(t, dir+"/web.exe.log", "setup\n")
	wine(t, 1, "reg", "query", `HKLM\Software\Sample Product`, "/v", "Greeting")
}

func TestAnUnlistedPackageIsInstalledOnce(t *testing.T) {
	dir := folder(t, nil)
	buildInstaller(t, dir+"/setup.exe", "Widget 7 (x64)", "7")
	code := fmt.Sprintf(`package { 'Widget': source => '%[1]s/setup.exe'; 'Broken': source => '%[1]s/setup.exe', install_options => '/exit=1603' }`, dir)
	mentions(t, apply(t, 4, code, "--vardir", dir+"/var"), "the nearest DisplayName is 'Widget 7 (x64)'", "status 1603")
	mentions(t, apply(t, 4, code, "--vardir", dir+"/var"), "the nearest DisplayName is 'Widget 7 (x64)'", "not run again")
	holds(t, dir+"/setup.exe.log", "setup\nsetup /exit=1603\nsetup /exit=1603\n")
}

func TestServices(t *testing.T) {
	program := folder(t, nil) + "/sample.exe"
	installService(t, program, "Sample")
	converges(t, `service { 'sample': ensure => running, enable => true, logonaccount => 'SYSTEM' }`)
	apply(t, 2, `notify { 'news': } ~> service { 'Sample': }`)
	converges(t, `service { 'Sample': ensure => stopped, enable => false, logonaccount => 'NT AUTHORITY\LOCAL SERVICE' }`)
	mentions(t, apply(t, 4, `service { ['Sample', 'Nothing']: ensure => running }`), "is disabled", "no such service as 'Nothing'")
	converges(t, `service { 'Sample': enable => manual; 'Nothing': ensure => stopped, enable => false }`)
	holds(t, program+".log", "start\nstop\nstart\nstop\n")
	mentions(t, wine(t, 0, bunraku, "resource", "service", "Sample"), "'manual'", "LocalService")
}

func TestRegistry(t *testing.T) {
	converges(t, `
		registry_value {
			'HKLM\Software\Sample\Deep\text': data => 'día 🎭';
			'HKLM\Software\Sample\Deep\\':    data => 'default';
			'HKLM\Software\Sample\Deep\\\\a\b': type => expand, data => '%TEMP%';
			'HKLM\Software\Sample\Deep\list': type => array, data => ['a', 'b'];
			'HKLM\Software\Sample\Deep\none': type => array, data => [];
			'HKLM\Software\Sample\Deep\long': data => sprintf('%1000s', 'x');
			'HKLM\Software\Sample\Deep\d':    type => dword, data => '0xffffffff';
			'HKLM\Software\Sample\Deep\q':    type => qword, data => 5;
			'HKLM\Software\Sample\Deep\b':    type => binary, data => 'CAfe 01';
			'HKLM\Software\Sample\Deep\nil':  type => binary;
			'32:HKLM\Software\Sample\view':   data => 'narrow';
		}
		registry_key { ['hkey_local_machine\SOFTWARE\sample\deep', '32:HKLM\Software\Sample']: ensure => present }`)
	mentions(t, wine(t, 0, "reg", "query", `HKLM\Software\Sample\Deep`), "(Default)    REG_SZ    default", `a\b    REG_EXPAND_SZ    %TEMP%`,
		`list    REG_MULTI_SZ    a\0b`, "d    REG_DWORD    0xffffffff", "q    REG_QWORD", "b    REG_BINARY    CAFE01")
	mentions(t, wine(t, 0, "reg", "query", `HKLM\Software\Wow6432Node\Sample`), "narrow")

	converges(t, `
		registry_key { 'HKLM\Software\Sample\Deep': purge_values => true }
		registry_value { 'hklm\software\sample\deep\D': data => 'text now' }`)
	if got := wine(t, 0, "reg", "query", `HKLM\Software\Sample\Deep`); strings.Count(got, "REG_") != 1 || !strings.Contains(got, "REG_SZ    text now") {
		t.Errorf("after the purge the key has:\n%s", got)
	}

	mentions(t, apply(t, 4, `registry_key { 'HKLM\Software\Sample': ensure => absent } registry_value { 'HKLM\Software\Nowhere\x': data => 1 }`),
		"has subkeys", `there is no key HKLM\Software\Nowhere`)
	converges(t, `registry_key { ['HKLM\Software\Sample', 'HKLM\Software\Sample\Deep', '32:HKLM\Software\Sample']: ensure => absent }`)
	wine(t, 1, "reg", "query", `HKLM\Software\Wow6432Node\Sample`)
}

// Wine keeps no change to an account or an access list, so only reading them can be tested here.
func TestReadingAccountsAndAccessLists(t *testing.T) {
	mentions(t, wine(t, 0, bunraku, "resource", "user"), "'S-1-5-21-", "['Administrators']")
	mentions(t, wine(t, 0, bunraku, "resource", "acl", `C:\windows`), "{'identity' => 'Everyone', 'rights' => ['read', 'execute']}")
	mentions(t, apply(t, 0, fmt.Sprintf(`acl { '%s': purge => true, permissions => [{ identity => 'S-1-5-32-545', rights => [modify] }] }`, folder(t, nil)), "--noop"),
		`NT AUTHORITY\SYSTEM`, `BUILTIN\Users`)
}
