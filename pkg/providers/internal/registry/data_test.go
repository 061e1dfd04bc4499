package registry

import (
	"fmt"
	"testing"
)

func TestData(t *testing.T) {
	for _, c := range []struct {
		kind kind
		data []string
		want string
	}{
		{kindString, nil, "0000 "},
		{kindExpand, []string{"é"}, "e9000000 é"},
		{kindArray, []string{"a", "b"}, "61000000620000000000 [a, b]"},
		{kindArray, nil, "0000 []"},
		{kindDWord, []string{"0x10"}, "10000000 16"},
		{kindDWord, []string{"-1"}, "ffffffff 4294967295"},
		{kindQWord, []string{"18446744073709551615"}, "ffffffffffffffff 18446744073709551615"},
		{kindBinary, []string{"7"}, "07 07"},
		{kindBinary, []string{"CAfe 01"}, "cafe01 ca fe 01"},
	} {
		stored, err := encode(c.kind, c.data)
		if got := fmt.Sprintf("%x %s", stored.bytes, stored.data()); err != nil || got != c.want {
			t.Errorf("%s %q gave %q, %v; want %q", c.kind, c.data, got, err, c.want)
		}
	}
}

func TestOddDataOfOtherPrograms(t *testing.T) {
	for want, stored := range map[string]content{
		"string a":  {kindString, []byte("a\x00")},
		"string b":  {kindString, []byte("b\x00\x00\x00x\x00y")},
		"array [a]": {kindArray, []byte("a\x00")},
		"dword 01":  {kindDWord, []byte{1}},
		"type 0 ":   {},
	} {
		if got := fmt.Sprint(stored.kind.String(), " ", stored.data().String()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestValuePaths(t *testing.T) {
	for text, want := range map[string]string{
		`hkey_users\a\b`: `HKU\a|b`, `32:hkcr\a\`: `32:HKCR\a|`, `HKLM\a\\b\c`: `HKLM\a|b\c`, `HKLM\a\\\\host\share`: `HKLM\a|\\host\share`, `HKLM\`: `HKLM|`,
	} {
		path, err := parseValue(text)
		if again, _ := parseValue(path.String()); err != nil || path.key.String()+"|"+path.name != want || again != path {
			t.Errorf("%s gave %#v, %v", text, path, err)
		}
	}
}
