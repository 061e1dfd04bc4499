//go:build unix

package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// logIn follows a link as the console's page does, and returns whose session that makes.
func logIn(t *testing.T, link string) string {
	t.Helper()
	address, token, _ := strings.Cut(strings.TrimSpace(link), "/#login=")
	response, err := http.Post(address+"/api/session", "application/json", strings.NewReader(`{"token":"`+token+`"}`))
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return string(body)
}

func TestDevAndConsoleLoginPrintLinksThatLogIn(t *testing.T) {
	dev := start(t, "dev", quickstart)
	if got := logIn(t, "http://"+dev.await(dev.stderr, "  http://")); got != `{"name":"dev","role":"admin"}` {
		t.Errorf("dev's link gave %s", got)
	}
	link, _ := startSingle(t, "web1").operate(0, "console", "login")
	if got := logIn(t, link); got != `{"name":"admin","role":"admin"}` {
		t.Errorf("the server's link gave %s", got)
	}
}
