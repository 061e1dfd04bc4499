// Package browsertest drives a headless Chromium, for the tests of the web console.
package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// waitLimit is how long a page has to reach the state that a test expects. Only a test that fails waits so long.
const waitLimit = time.Minute

// Tab is one tab of a browser. The test fails if its page logs an error, or makes an element with the ID "pwned".
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// Start starts a browser that reaches nothing but 127.0.0.1, and lasts as long as the test.
// It skips the test if there is no Chromium.
func Start(t testing.TB, options ...chromedp.ExecAllocatorOption) *Tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("there is no chromium on the PATH")
	}
	options = append(options, chromedp.DefaultExecAllocatorOptions[:]...)
	options = append(options,
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(waitLimit),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, stop := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(stop)
	return open(ctx, t)
}

// NewTab opens another tab, which shares this one's cookies.
func (b *Tab) NewTab() *Tab { return open(b.ctx, b.t, chromedp.WithNewWindow(true)) }

func open(ctx context.Context, t testing.TB, options ...chromedp.ContextOption) *Tab {
	ctx, stop := chromedp.NewContext(ctx, options...)
	b := &Tab{t: t, ctx: ctx}
	var listening sync.WaitGroup
	t.Cleanup(func() {
		stop()
		listening.Wait()
	})
	b.Do(chromedp.Navigate("about:blank"))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// The browser also logs each request that fails, which a page is expected to handle.
			isError := message.Type == "error" && !strings.HasPrefix(message.Text, "Failed to load resource")
			if isError || message.Type == chromedp.ConsoleException {
				t.Errorf("the browser logged: %s", message.Text)
			}
		}
	})
	return b
}

func (b *Tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Do carries out some steps.
func (b *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, steps...))
}

// Evaluate returns the value of a JavaScript expression.
func Evaluate[T any](b *Tab, expression string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	b.check(err)
	return result
}

// Open loads a page anew, even if only the fragment of its address differs from the present one.
func (b *Tab) Open(url string) {
	b.t.Helper()
	b.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Until waits for an expression to be true.
func (b *Tab) Until(expression string) {
	b.t.Helper()
	deadline := time.Now().Add(waitLimit)
	for !Evaluate[bool](b, "Boolean("+expression+")") {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nThe page says:\n%s", expression, Evaluate[string](b, "document.body.innerText"))
		}
		retry.Pause(b.ctx, 1)
	}
}

// See waits for the page to show some texts.
func (b *Tab) See(texts ...string) {
	b.t.Helper()
	b.SeeIn("body", texts...)
}

// SeeIn waits for the first element that fits a CSS selector to show some texts.
func (b *Tab) SeeIn(selector string, texts ...string) {
	b.t.Helper()
	quoted, err := json.Marshal(append([]string{}, texts...))
	b.check(err)
	b.Until(fmt.Sprintf("%s.every((text) => document.querySelector(%q)?.textContent.includes(text))", quoted, selector))
	if Evaluate[bool](b, "document.querySelector('#pwned, body script') !== null") {
		b.t.Fatal("text from a node became an element")
	}
}

// SeeCount waits until the wanted number of elements match a CSS selector.
func (b *Tab) SeeCount(selector string, want int) {
	b.t.Helper()
	b.Until(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, want))
}

// Click waits for a link or a button whose name has some text, and clicks it. While a dialog is open, it looks only there.
func (b *Tab) Click(name string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`((control) => (control?.click(), control))(
		[...(document.querySelector('dialog[open]') ?? document).querySelectorAll('a, button:not([aria-disabled=true])')]
			.find((e) => e.checkVisibility() && (e.ariaLabel ?? e.textContent).includes(%q)))`, name))
}

// Type waits for the box that fits a CSS selector, and types keys over its text.
func (b *Tab) Type(selector, keys string) {
	b.t.Helper()
	b.Until(fmt.Sprintf("((box) => (box?.focus(), box?.select(), box === document.activeElement))(document.querySelector(%q))", selector))
	b.Press(keys)
}

// Press sends keys to whatever has the focus.
func (b *Tab) Press(keys string) {
	b.t.Helper()
	b.Do(chromedp.KeyEvent(keys))
}

// Search uses the console's shortcut. Unlike a keyboard, chromedp types the slash even though the page has taken it.
func (b *Tab) Search(text string) {
	b.t.Helper()
	b.Press("/" + kb.Backspace + text)
}

// Reach presses Tab until the focus is on a control with a text in its name.
// Each control on the way must have a name, and show that it has the focus.
func (b *Tab) Reach(name string) {
	b.t.Helper()
	const describe = `(({activeElement: e}) => ({
		control: e.tabIndex >= 0, name: e.ariaLabel || e.labels?.[0]?.textContent || e.textContent, marked: getComputedStyle(e).outlineStyle !== 'none',
	}))(document)`
	const mostPresses = 200
	for range mostPresses {
		b.Press(kb.Tab)
		focus := Evaluate[struct {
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

// Use reaches a control by keyboard, presses Enter on it, and waits for some texts.
func (b *Tab) Use(name string, texts ...string) {
	b.t.Helper()
	b.Reach(name)
	b.Press(kb.Enter)
	b.See(texts...)
}
