package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// browser is a headless Chromium. The test fails if a page logs an error, or makes an element of hostile text.
type browser struct {
	*fleet
	ctx context.Context
}

func (f *fleet) browse() *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		f.t.Skip("there is no chromium on the PATH")
	}
	ctx, stop := chromedp.NewExecAllocator(f.Ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	ctx, _ = chromedp.NewContext(ctx)
	b := &browser{f, ctx}
	var listening sync.WaitGroup
	f.t.Cleanup(func() {
		stop()
		listening.Wait()
	})
	b.do(chromedp.Navigate("about:blank"))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == "error" || message.Type == chromedp.ConsoleException {
				f.t.Errorf("the browser logged: %s", message.Text)
			}
		}
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	b.check(err)
	return result
}

func (b *browser) logIn(role api.Role, name string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.login(role, name).Link()))
	b.see("All nodes")
}

// until waits for an expression to be true.
func (b *browser) until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !evaluate[bool](b, expression); retry.Pause(b.ctx, 1) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nThe page says:\n%s", expression, evaluate[string](b, "document.body.innerText"))
		}
	}
}

// see waits for the page to show some texts.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	quoted, err := json.Marshal(texts)
	b.check(err)
	b.until(fmt.Sprintf("%s.every((text) => document.body.textContent.includes(text))", quoted))
	if evaluate[bool](b, "document.querySelector('#pwned, body script') !== null") {
		b.t.Fatal("text from a node became an element")
	}
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// search uses the shortcut. Unlike a keyboard, chromedp types the slash even though the page has taken it.
func (b *browser) search(text string) {
	b.t.Helper()
	b.press("/" + kb.Backspace + text)
}

// reach presses Tab until the focus is on a control with a text in its name.
// Each control on the way must have a name, and show that it has the focus.
func (b *browser) reach(name string) {
	b.t.Helper()
	const describe = `(({activeElement: e}) => ({
		control: e.tabIndex >= 0, name: e.ariaLabel || e.labels?.[0]?.textContent || e.textContent, marked: getComputedStyle(e).outlineStyle !== 'none',
	}))(document)`
	for range 200 {
		b.press(kb.Tab)
		focus := evaluate[struct {
			Control bool   `json:"control"`
			Name    string `json:"name"`
			Marked  bool   `json:"marked"`
		}](b, describe)
		if focus.Control && (focus.Name == "" || !focus.Marked) {
			b.t.Fatalf("on the way to %q, the focus is on %+v", name, focus)
		}
		if focus.Control && strings.Contains(focus.Name, name) {
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach %q", name)
}

// use presses Enter on a control, and waits for some texts.
func (b *browser) use(name string, texts ...string) {
	b.t.Helper()
	b.reach(name)
	b.press(kb.Enter)
	b.see(texts...)
}
