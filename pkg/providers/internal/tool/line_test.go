package tool

import "testing"

func TestSplitLine(t *testing.T) {
	for line, want := range map[string]string{
		`"C:\a b\u.exe" /S`:                   `C:\a b\u.exe| /S`,
		`C:\Program Files\a\U.EXE /x b.exe`:   `C:\Program Files\a\U.EXE| /x b.exe`,
		`C:\a.exe.d\b c.cmd`:                  `C:\a.exe.d\b c.cmd|`,
		`cmd /c del a.exe`:                    `cmd| /c del a.exe`,
		`C:\Windows\rundll32 setup.dll,Clean`: `C:\Windows\rundll32| setup.dll,Clean`,
	} {
		if program, rest := splitLine(line); program+"|"+rest != want {
			t.Errorf("%s gave %s|%s", line, program, rest)
		}
	}
}
