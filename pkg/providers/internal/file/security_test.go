package file

import "testing"

func TestWindowsPathOf(t *testing.T) {
	for address, want := range map[string]string{
		"file:///C:/a": "C:/a", "file:/C:/a": "C:/a", "file://C:/a": "C:/a", "file://localhost/C:/a": "C:/a",
		"file://host/share/a": "//host/share/a", "file:////host/share/a": "//host/share/a",
	} {
		if got := windowsPathOf(address); got != want {
			t.Errorf("%s gives %s, want %s", address, got, want)
		}
	}
}

func TestSubstituteQuoted(t *testing.T) {
	if got := substituteQuoted(`"C:\a b.exe" % "/f:%"`, "%", `C:\x y`); got != `"C:\a b.exe" "C:\x y" "/f:C:\x y"` {
		t.Error(got)
	}
}
