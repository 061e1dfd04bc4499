package ca_test

import (
	"errors"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
)

func TestAClientThatComesBeforeTheCAIsToldToTryAgain(t *testing.T) {
	f := start(t)
	options := f.Options(api.RoleService, "early")
	f.StopCA()
	if _, err := bus.Connect(f.URL(), "early", f.Log, options...); !errors.Is(err, bus.ErrUndecided) || !bus.IsUnavailable(err) {
		t.Errorf("got %v", err)
	}
}
