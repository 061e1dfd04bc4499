//go:build unix

package winservice_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/winservice"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

type units = map[string]*winservice.Unit

// with runs a test on a clock of its own. Asked checks the requests since it was last called.
func with(t *testing.T, services units, test func(s *applytest.Site, asked func(want string))) {
	synctest.Test(t, func(t *testing.T) {
		s, machine := applytest.New(t), &winservice.Machine{Units: services}
		s.Use("service", machine.NewProvider)
		test(s, func(want string) {
			t.Helper()
			s.Expect("what was asked", strings.Join(machine.Asked, ", "), want)
			machine.Asked = nil
		})
	})
}

func TestStartModes(t *testing.T) {
	services := units{"a": {Enable: "false", Takes: time.Second}}
	with(t, services, func(s *applytest.Site, asked func(string)) {
		s.Fails("service { a: ensure => running }", "is disabled")
		s.Converge("service { a: ensure => running, enable => false }", "Service[a] ensure")
		asked("a manual, a starting, a false")
		s.Fails("notify { n: } ~> service { a: }", "is disabled")
		s.Converge("service { a: enable => delayed }", "Service[a] enable refresh")
		s.Converge("service { a: enable => true }", "Service[a] enable")
		services["a"].Pause()
		s.Converge("service { a: ensure => running }", "Service[a] ensure")
		asked("a delayed, a stopping, a starting, a true, a resuming")
	})
}

func TestDependentsStopFirstAndComeBack(t *testing.T) {
	services := units{"db": {Dependents: []string{"web", "idle", "app"}}, "app": {Dependents: []string{"web"}}, "web": {Takes: time.Second}, "idle": {}}
	with(t, services, func(s *applytest.Site, asked func(string)) {
		s.Apply("notify { n: } ~> service { [db, app, web]: ensure => running }", "Notify[n] message\nService[db] ensure\nService[app] ensure\nService[web] ensure")
		asked("db starting, app starting, web starting")
		s.Apply("notify { n: } ~> service { db: }", "Notify[n] message\nService[db] refresh")
		asked("web stopping, app stopping, db stopping, db starting, app starting, web starting")
		s.Converge("service { db: ensure => stopped }", "Service[db] ensure")
		asked("web stopping, app stopping, db stopping")
	})
}

func TestPendingStates(t *testing.T) {
	services := units{"slow": {Takes: time.Hour, Progresses: true}, "stuck": {Takes: time.Minute}, "bad": {Crashes: true}, "agent": {Self: true}}
	with(t, services, func(s *applytest.Site, asked func(string)) {
		s.Converge("service { slow: ensure => running }", "Service[slow] ensure")
		s.Fails("service { stuck: ensure => running, timeout => 5 }", "stuck is still starting after 5s")
		s.Converge("service { stuck: ensure => stopped, timeout => 90 }", "Service[stuck] ensure")
		s.Fails("service { bad: ensure => running }", "stopped as it started: its own code is 7")
		s.Converge("service { agent: ensure => running }", "Service[agent] ensure")
		s.Apply("notify { n: } ~> service { agent: }", "Notify[n] message\nService[agent] refresh")
		asked("slow starting, stuck starting, stuck stopping, bad starting, agent starting")
	})
}

func TestLogonAccounts(t *testing.T) {
	with(t, units{"a": {Account: "LocalSystem"}}, func(s *applytest.Site, asked func(string)) {
		s.Apply("service { a: logonaccount => 'SYSTEM' }", "")
		s.Fails("service { a: ensure => running, logonaccount => 'Web', logonpassword => wrong }", "cannot log on")
		s.Converge("service { a: ensure => running, logonaccount => 'Web', logonpassword => right }", "Service[a] ensure")
		asked(`a as .\web:right, a starting`)
		s.Converge("service { a: ensure => running, logonaccount => 'managed$' }", "Service[a] logonaccount")
		asked(`a as .\managed$, a stopping, a starting`)
		s.Converge(`service { a: logonaccount => '.\LocalSystem' }`, "Service[a] logonaccount")
		asked("a as LocalSystem:")
	})
}

func TestPausedServiceRestartsUnderItsNewAccount(t *testing.T) {
	services := units{"a": {Account: "LocalSystem"}}
	with(t, services, func(s *applytest.Site, asked func(string)) {
		const manifest = "service { a: ensure => running, logonaccount => 'managed$' }"
		services["a"].Pause()
		s.Converge(manifest, "Service[a] ensure")
		asked(`a as .\managed$, a stopping, a starting`)
		services["a"].Pause()
		s.Converge(manifest, "Service[a] ensure")
		asked("a resuming")
	})
}
