package httpclient

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

func TestTheProxyFollowsTheRunsEnvironment(t *testing.T) {
	t.Setenv("http_proxy", "http://agents.test:3128")
	t.Setenv("no_proxy", "other.test")
	ctx := command.WithEnvironment(t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://files.test/a", http.NoBody)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		changes command.Changes
		want    string
	}{
		{nil, "http://agents.test:3128"},
		{command.Changes{"http_proxy": new("http://modules.test:3128")}, "http://modules.test:3128"},
		{command.Changes{"no_proxy": new("files.test")}, "<nil>"},
	} {
		command.SetChanges(ctx, c.changes)
		proxy, err := proxyFor(request)
		if got := fmt.Sprint(proxy); err != nil || got != c.want {
			t.Errorf("got %s and %v, want %s", got, err, c.want)
		}
	}
}
