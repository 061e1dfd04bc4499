//go:build unix

package apply_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

// expectLedger checks the recorded files, each marked with ! if it is edited.
func expectLedger(s *applytest.Site, want string) {
	s.T.Helper()
	book, err := ledger.Open(s.Options.VarDir, nil)
	s.Must(err)
	_, err = book.Edits(s.T.Context())
	s.Must(err)
	var names []string
	for _, path := range book.Paths() {
		name := strings.TrimPrefix(path, s.Dir+"/")
		if _, edited := book.Check(s.T.Context(), path); edited {
			name += "!"
		} else if record, _ := book.Record(path); record.SHA256 != ledger.Sum([]byte(s.Read(name))) {
			name += "?"
		}
		names = append(names, name)
	}
	s.Expect("the ledger", strings.Join(names, " "), want)
}

func mustRun(s *applytest.Site, code string) *apply.Report {
	s.T.Helper()
	report, err := s.Run(s.T.Context(), code)
	s.Must(err)
	if report.Counts().Failed > 0 {
		s.T.Fatalf("the run did\n%s", s.Digest(report))
	}
	return report
}

func mustHalt(s *applytest.Site, code string) *apply.Report {
	s.T.Helper()
	before := s.Tree(".")
	report, err := s.Run(s.T.Context(), code)
	if !errors.Is(err, apply.ErrHalted) || report.Outcome() != apply.Failed || len(report.Resources) > 0 {
		s.T.Fatalf("the run ended with %v, and did\n%s", err, s.Digest(report))
	}
	s.Expect("after a halt the site", s.Tree("."), before)
	return report
}

// stateOf describes all that runs keep, apart from their reports.
func stateOf(s *applytest.Site) (text string) {
	s.Must(filepath.WalkDir(s.Options.VarDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), "last_") {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				text += fmt.Sprintln(path, info.Size(), info.ModTime())
			}
		}
		return err
	}))
	return text
}

type countingSink struct{ stored []resource.Backup }

func (c *countingSink) Store(_ context.Context, backup resource.Backup) (string, error) {
	c.stored = append(c.stored, backup)
	content, err := os.ReadFile(backup.Path)
	return ledger.Sum(content), err
}

func TestEveryTypeThatWritesAFileIsInTheLedger(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	for name, code := range map[string]string{
		"file":               `file { '~/d/f': content => 'one' }`,
		"file by md5":        `file { '~/d/f': content => 'one', checksum => md5 }`,
		"recursive copy":     `file { '~/d': source => '~/from', recurse => true }`,
		"concat":             `concat_file { '~/d/f': } concat_fragment { a: target => '~/d/f', content => 'one' }`,
		"host":               `host { a: ip => '192.0.2.1', target => '~/d/f' }`,
		"mailalias":          `mailalias { a: recipient => b, target => '~/d/f' }`,
		"sshkey":             `sshkey { a: type => 'ssh-rsa', key => 'AAAA', target => '~/d/f' }`,
		"ssh_authorized_key": `ssh_authorized_key { a: type => 'ssh-rsa', key => 'AAAA', user => '` + me.Username + `', target => '~/d/f' }`,
		"file_line":          `file_line { a: path => '~/d/f', line => 'one' }`,
		"ini_setting":        `ini_setting { a: path => '~/d/f', setting => a, value => b }`,
		"mount":              `mount { '~/m': ensure => present, device => none, fstype => tmpfs, target => '~/d/f' }`,
	} {
		t.Run(name, func(t *testing.T) {
			s := applytest.New(t)
			s.Put("from/f=one", "d/f")
			s.Options.OnDrift = apply.DriftHalt
			mustRun(s, code)
			expectLedger(s, "d/f")
			before := stateOf(s)
			s.Apply(code, "")
			s.Expect("after a run that changed nothing, the state", stateOf(s), before)

			s.Put("d/f=# by hand\n")
			expectLedger(s, "d/f!")
			mustHalt(s, code)
			s.Options.OnDrift = apply.DriftReport
			if report := mustRun(s, code); report.Counts().Skipped != 1 || s.Read("d/f") != "# by hand\n" {
				t.Fatalf("under report the run did\n%s", s.Digest(report))
			}
			expectLedger(s, "d/f!")
			s.Options.OnDrift = apply.DriftCorrect
			if report := mustRun(s, code); report.Counts().Corrective != 1 || report.Drift == nil {
				t.Fatalf("under correct the run counted %+v, and found %v", report.Counts(), report.Drift)
			}
			expectLedger(s, "d/f")
		})
	}
}

func TestWhatEntersAndLeavesTheLedger(t *testing.T) {
	s := applytest.New(t)
	s.Put("right=1", "bare=1", "seeded=1", "noop=1")
	const kept = `file { '~/right': content => '1' }`
	const all = kept + `file { '~/bare': mode => '0600'; '~/seeded': content => '1', replace => false;
		'~/noop': content => '1', noop => true; '~/a': content => a, tag => t; '~/b': content => b }`
	s.Options.Noop = true
	mustRun(s, all)
	expectLedger(s, "")
	mustRun(s, `file { '~/a': content => early, noop => false }`)
	expectLedger(s, "a")
	s.Options.Noop = false
	mustRun(s, all)
	expectLedger(s, "a b right")

	s.Options.Tags = []string{"t"}
	mustRun(s, all)
	s.Options.Tags = nil
	s.Apply(kept+`file { '~/a': source => '~/nowhere' } -> file { '~/b': content => b }`, "File[~/a] resource=failure\nFile[~/b] skipped")
	s.Options.Manager = "another"
	mustRun(s, `notify { a: }`)
	s.Options.Manager, s.Options.Noop = "", true
	mustRun(s, kept)
	expectLedger(s, "a b right")

	s.Options.Noop = false
	mustRun(s, kept+`file { '~/a': ensure => absent }`)
	expectLedger(s, "right")
	copies, err := os.ReadDir(filepath.Join(s.Options.VarDir, "drift", "content"))
	s.Must(err)
	if len(copies) != 1 {
		t.Errorf("the copies are %v", copies)
	}
}

func TestWhatTheRunsOwnCommandsChangeIsNoEdit(t *testing.T) {
	s := applytest.New(t)
	s.Options.OnDrift = apply.DriftHalt
	const code = `file { ['~/a', '~/b', '~/c']: content => "1\n" } -> exec { 'echo 2 >a; rm b; echo 3 >>c': } -> file_line { l: path => '~/c', line => '4' }`
	for range 3 {
		mustRun(s, code)
		expectLedger(s, "a c")
	}
	s.Put("a=3\n")
	mustHalt(s, code)
}

func TestAnEditDuringARunIsNotWrittenOverOrTakenIn(t *testing.T) {
	s := applytest.New(t)
	s.Options.OnDrift = apply.DriftReport
	mustRun(s, `file { ['~/a', '~/b', '~/c']: content => '1' }`)
	s.Options.Observer.Finished = func(status *apply.Status) {
		if status.Title == s.Path("a") {
			s.Put("a=mine", "b=mine")
		}
	}
	report := s.Apply(`file { ['~/a', '~/b', '~/c']: content => '2' }`, "File[~/a] content\nFile[~/b] skipped\nFile[~/c] content")
	expectLedger(s, "a! b! c")
	if report.Drift == nil {
		t.Error("the report has no drift")
	}
}

func TestHalt(t *testing.T) {
	s, sink := applytest.New(t), &countingSink{}
	const code = `exec { 'true': unless => 'touch looked', tag => t } file { '~/a': content => '1'; '~/b': content => Sensitive('1'); '~/c': content => '1' }`
	mustRun(s, code)
	s.Options.OnDrift, s.Options.Backups = apply.DriftHalt, sink
	s.Put("a=2", "b=2")
	s.Must(errors.Join(os.Remove(s.Path("c")), os.Remove(s.Path("looked"))))

	s.Options.Noop = true
	before := stateOf(s)
	s.Apply(`file { '~/a': content => '1'; '~/new': content => '1', noop => false }`, "File[~/a] content=noop\nFile[~/new] ensure=noop")
	s.Expect("after noop the state", stateOf(s), before)
	s.Options.Noop, s.Options.Tags = false, []string{"t"}
	for range 3 {
		files := mustHalt(s, code).Drift.Files
		if len(files) != 3 || !files[0].BackedUp || files[0].Found != ledger.Sum([]byte("2")) || files[1].Found != "" || !files[2].Deleted {
			t.Fatalf("the run found %+v", files)
		}
	}
	if len(sink.stored) != 2 || sink.stored[1].Shareable {
		t.Fatalf("three halts backed up %+v", sink.stored)
	}
	s.Options.Tags = nil
	// Whatever its title, and even if it cannot be read, a resource keeps its file's edit in force.
	mustHalt(s, `file { renamed: path => '~/a', content => '1' }`)
	mustHalt(s, `file { '~/a': source => '~/nowhere' }`)
	mustHalt(s, `file { '~/a': ensure => absent }`)
	mustHalt(s, `file { '~/': recurse => true, purge => true }`)
	// The catalog now wants a and c as they are, and does not mind about b.
	if report := s.Apply(`file { '~/a': content => '2'; '~/c': ensure => absent }`, ""); report.Drift != nil {
		t.Errorf("the run found %+v", report.Drift)
	}
	expectLedger(s, "a")
}

func TestReportAppliesWhatDependsOnAnEditedFileAndRefreshesNothing(t *testing.T) {
	s := applytest.New(t)
	s.Put("d/keep")
	mustRun(s, `file { ['~/a', '~/d/b']: content => '1' }`)
	s.Put("a=mine", "d/b=mine")
	s.Options.OnDrift = apply.DriftReport
	s.Apply(`file { '~/a': content => '2' } ~> mark { reload: refreshonly => true } -> mark { after: }
		file { '~/d': ensure => absent, force => true }`, "File[~/a] skipped\nFile[~/d] ensure=failure\nExec[after] returns")
	s.Expect("the edits", s.Read("a")+s.Read("d/b"), "minemine")
}

func TestReportMakesADeletedDirectoryAgainWithoutItsDeletedFile(t *testing.T) {
	const code = `file { '~/d': ensure => directory } file { '~/d/f': content => 'one' } `
	s := applytest.New(t)
	s.Options.OnDrift = apply.DriftReport
	mustRun(s, code)
	s.Must(os.RemoveAll(s.Dir + "/d"))
	mustRun(s, code+`file { '~/d/new': content => 'two' }`)
	expectLedger(s, "d/f! d/new")
}

func TestANewWishForAPartOfAFileIsNotCorrective(t *testing.T) {
	s := applytest.New(t)
	s.Put("f")
	for _, wish := range []string{"1", "2"} {
		report := mustRun(s, `file_line { a: path => '~/f', line => 'a`+wish+`' } ini_setting { b: path => '~/f', setting => b, value => '`+wish+`' }
			file { '~/secret': content => Sensitive('`+wish+`') }`)
		if counts := report.Counts(); counts.Changed != 3 || counts.Corrective != 0 {
			t.Fatalf("wish %s counted %+v", wish, counts)
		}
	}
	s.Put("f=a2\nb = mine\n", "secret=mine")
	report := mustRun(s, `ini_setting { b: path => '~/f', setting => b, value => '2' } file { '~/secret': content => Sensitive('2') }`)
	if counts := report.Counts(); counts.Corrective != 2 {
		t.Fatalf("after edits the run counted %+v", counts)
	}
}

func TestALinkInAFilesPlaceIsAnEdit(t *testing.T) {
	s := applytest.New(t)
	s.Put("f", "other")
	const code = `file_line { a: path => '~/f', line => 'one' }`
	mustRun(s, code)
	s.Must(errors.Join(os.Remove(s.Path("f")), os.Symlink("other", s.Path("f"))))
	s.Options.OnDrift = apply.DriftReport
	s.Apply(code, "File_line[a] skipped")
	s.Options.OnDrift = apply.DriftHalt
	mustHalt(s, code)
	s.Options.OnDrift = apply.DriftCorrect
	s.Apply(code, "File_line[a] ensure")
	expectLedger(s, "other")
}
