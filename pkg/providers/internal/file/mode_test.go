package file

import "testing"

// The results are those of Puppet 7.23, for a file of mode 0640 and a directory of mode 0750.
func TestMode(t *testing.T) {
	for text, want := range map[mode][2]int{
		"0640": {0o640, 0o750}, "2664": {0o2664, 0o2775}, "200": {0o200, 0o200},
		"u+x": {0o740, 0o750}, "a+rX": {0o644, 0o755}, "go-rwx": {0o600, 0o700}, "u=rw,g=r,o=": {0o640, 0o640},
		"g=u": {0o660, 0o770}, "ug+s": {0o6640, 0o6750}, "o+t": {0o1640, 0o1750}, "a=r,u+w": {0o644, 0o644},
	} {
		file, _ := text.apply(0o640, false)
		directory, _ := text.apply(0o750, true)
		if got := [2]int{file, directory}; got != want {
			t.Errorf("%s gives %o, want %o", text, got, want)
		}
	}
	for _, text := range []mode{"", "0999", "77777", "u", "u+q", "rw", "u+x,"} {
		if _, valid := text.apply(0, false); valid {
			t.Errorf("%q is accepted", text)
		}
	}
}
