package security

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

func TestWhoListsAndReadsBackups(t *testing.T) {
	f := start(t)
	owner, other := f.node(victim), f.node(rogue)
	upload, err := bus.StoreBackup.Upload(f.Ctx, owner, strings.NewReader("the password"))
	f.check(err)
	request := bus.BackupRequest{Run: bus.Run{RunID: uuid.NewString()}, Path: "/etc/shadow", Upload: upload, Details: backupindex.Entry{Node: rogue}}
	_, err = bus.StoreBackup.Call(f.Ctx, owner, request)
	f.check(err)

	watcher := bus.OperatorCaller(f.Connect(bus.RoleWatch, "watcher"), "watcher")
	listed, err := bus.ListBackups.Call(f.Ctx, watcher, backupindex.Query{})
	if err != nil || len(listed) != 1 || listed[0].Node != victim {
		t.Fatalf("a watcher lists %+v, %v", listed, err)
	}
	read := bus.BackupReadRequest{Backup: listed[0]}
	if got, err := bus.ReadOwnBackup.Call(f.Ctx, owner, read); err != nil || string(got) != "the password" {
		t.Errorf("its node reads %q, %v", got, err)
	}
	admin := bus.OperatorCaller(f.Connect(bus.RoleAdmin, "admin"), "admin")
	if got, err := bus.ReadBackup.Call(f.Ctx, admin, read); err != nil || string(got) != "the password" {
		t.Errorf("an admin reads %q, %v", got, err)
	}
	if got, err := bus.ReadBackup.Call(f.Ctx, watcher, read); err == nil {
		t.Errorf("a watcher reads %q", got)
	}
	if got, err := bus.ListOwnBackups.Call(f.Ctx, other, backupindex.Query{Node: victim}); err != nil || len(got) > 0 {
		t.Errorf("another node lists %+v, %v", got, err)
	}
	if got, err := bus.ReadOwnBackup.Call(f.Ctx, other, read); !bus.IsRefusal(err) {
		t.Errorf("another node reads %q, %v", got, err)
	}
}

func TestANodeCannotPushOthersBackupsOut(t *testing.T) {
	f := start(t)
	store := func(node, path, content string) {
		caller := f.node(node)
		upload, err := bus.StoreBackup.Upload(f.Ctx, caller, strings.NewReader(content))
		f.check(err)
		_, err = bus.StoreBackup.Call(f.Ctx, caller, bus.BackupRequest{Run: bus.Run{RunID: uuid.NewString()}, Path: path, Upload: upload})
		f.check(err)
	}
	store(victim, "/etc/motd", "the oldest backup of all")
	store(victim, "/etc/motd", "its successor")
	for letter := range strings.SplitSeq("abcdefgh", "") {
		store(rogue, "/"+letter, strings.Repeat(letter, bucketSize/4))
	}

	admin := bus.OperatorCaller(f.Connect(bus.RoleAdmin, "admin"), "admin")
	_, err := bus.PruneBackups.Call(f.Ctx, admin, bus.PruneRequest{})
	f.check(err)
	listed, err := bus.ListBackups.Call(f.Ctx, admin, backupindex.Query{})
	f.check(err)
	kept := map[string]int{}
	for _, e := range listed {
		if !e.IsGap() {
			kept[e.Node]++
		}
	}
	if kept[victim] != 2 || kept[rogue] != 3 {
		t.Errorf("the backups left are %v", kept)
	}
}
