package formatversion

import (
	"errors"
	"testing"
)

func TestOnlyANewerFormatIsRefused(t *testing.T) {
	for _, found := range []int{1, 2} {
		if err := Check("the catalog", found, 2); err != nil {
			t.Errorf("format %d: %v", found, err)
		}
	}
	const want = "the catalog is in format 3, and this version of Bunraku reads up to 2: upgrade it"
	if err := Check("the catalog", 3, 2); !errors.Is(err, ErrNewer) || err.Error() != want {
		t.Errorf("format 3: %v", err)
	}
}
