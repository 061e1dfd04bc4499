//go:build unix

package apply_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

// gated has a change, then a step that does what ~/gate says, and then the subscriber.
const gated = `
	class service { mark { 'restart': refreshonly => true } }
	include service
	file { '~/conf': content => 'new' } ~> Class['service']
	File['~/conf'] -> exec { 'gate': command => '. ./gate', onlyif => 'test -e gate' } -> Class['service']`

func TestRefreshIsOwedAfterAFailure(t *testing.T) {
	site := applytest.New(t)
	site.Put("gate=false")
	site.Apply(gated, "File[~/conf] ensure\nExec[gate] returns=failure\nExec[restart] skipped")
	site.Apply(`notify { 'another manifest': }`, "Notify[another manifest] message")
	site.Must(os.Remove(site.Path("gate")))
	site.Converge(gated, "Exec[restart] refresh")
}

func TestFailedRefreshIsTriedAgain(t *testing.T) {
	const code = `file { '~/conf': content => 'new' } ~> exec { 'test -e ready': refreshonly => true }`
	site := applytest.New(t)
	site.Apply(code, "File[~/conf] ensure\nExec[test -e ready] refresh=failure")
	site.Put("ready")
	site.Converge(code, "Exec[test -e ready] refresh")
}

func TestNothingIsOwedForAChangeThatWasNotMade(t *testing.T) {
	const subscriber = ` ~> mark { 'restart': refreshonly => true }`
	site := applytest.New(t)
	site.Put("conf=old")
	site.Apply(`file { '~/conf': content => 'bad', validate_cmd => 'false' }`+subscriber, "File[~/conf] content=failure\nExec[restart] skipped")
	site.Apply(`file { '~/conf': content => 'old' }`+subscriber, "")
}

func TestRefreshIsOwedAfterKill(t *testing.T) {
	if dir, varDir, isVictim := strings.Cut(os.Getenv("BUNRAKU_TEST_VICTIM"), "\n"); isVictim {
		_, _ = applytest.At(t, dir, varDir).Run(t.Context(), gated)
		return
	}
	site := applytest.New(t)
	site.Put("gate=kill -9 $PPID")
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "BUNRAKU_TEST_VICTIM="+site.Dir+"\n"+site.Options.VarDir)
	if err := victim.Run(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatalf("the run ended with %v", err)
	}
	site.Must(os.Remove(site.Path("gate")))
	site.Converge(gated, "Exec[restart] refresh")
}

func TestSlowCommandStreamsHoldsTheLockAndStopsWithItsChildren(t *testing.T) {
	site := applytest.New(t)
	site.Must(syscall.Mkfifo(site.Path("held"), 0o600))
	held, err := os.OpenFile(site.Path("held"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	site.Must(err)
	site.Put("gate=exec 3>held; sleep 600 & echo waiting; wait")
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	var heard []string
	var concurrent error
	site.Options.SlowAfter = time.Millisecond
	site.Options.Observer = apply.Observer{
		Planned: func(plan apply.Plan) { heard = append(heard, plan.Types[0].Type) },
		Started: func(ref catalog.Ref) {
			if ref.Title == "gate" {
				heard = append(heard, "started")
			}
		},
		Output: func(_ catalog.Ref, line string) {
			heard = append(heard, line)
			_, concurrent = apply.Run(ctx, &catalog.Catalog{}, apply.Options{VarDir: site.Options.VarDir})
			interrupt()
		},
	}
	report, err := site.Run(ctx, gated)
	if !errors.Is(err, context.Canceled) || !errors.Is(concurrent, apply.ErrLocked) {
		t.Fatalf("the run ended with %v, and one beside it with %v", err, concurrent)
	}
	site.Expect("what was heard", strings.Join(heard, " "), "Exec started waiting")
	site.Expect("the run", site.Digest(report), "File[~/conf] ensure\nExec[gate] returns=failure\nExec[restart] skipped")

	// The pipe ends only when the shell and its child have both let go of it.
	_ = held.SetReadDeadline(time.Now().Add(time.Minute))
	_, err = io.ReadAll(held)
	site.Must(errors.Join(err, held.Close(), os.Remove(site.Path("gate"))))
	site.Options.Observer = apply.Observer{}
	site.Apply(gated, "Exec[restart] refresh")
}
