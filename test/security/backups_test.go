package security

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

func TestWhoListsAndReadsBackups(t *testing.T) {
	f := start(t)
	owner, other := f.node(victim), f.node(rogue)
	upload, err := api.StoreBackup.Upload(f.Ctx, owner, strings.NewReader("the password"))
	f.check(err)
	request := api.BackupRequest{Run: api.Run{RunID: uuid.NewString()}, Path: "/etc/shadow", Upload: upload, Details: backupindex.Entry{Node: rogue}}
	_, err = api.StoreBackup.Call(f.Ctx, owner, request)
	f.check(err)

	watcher := rpc.OperatorCaller(f.Connect(api.RoleWatch, "watcher"), "watcher")
	listed, err := api.ListBackups.Call(f.Ctx, watcher, backupindex.Query{})
	if err != nil || len(listed) != 1 || listed[0].Node != victim {
		t.Fatalf("a watcher lists %+v, %v", listed, err)
	}
	read := api.BackupReadRequest{Backup: listed[0]}
	if got, err := api.ReadOwnBackup.Call(f.Ctx, owner, read); err != nil || string(got) != "the password" {
		t.Errorf("its node reads %q, %v", got, err)
	}
	admin := rpc.OperatorCaller(f.Connect(api.RoleAdmin, "admin"), "admin")
	if got, err := api.ReadBackup.Call(f.Ctx, admin, read); err != nil || string(got) != "the password" {
		t.Errorf("an admin reads %q, %v", got, err)
	}
	if got, err := api.ReadBackup.Call(f.Ctx, watcher, read); err == nil {
		t.Errorf("a watcher reads %q", got)
	}
	if got, err := api.ListOwnBackups.Call(f.Ctx, other, backupindex.Query{Node: victim}); err != nil || len(got) > 0 {
		t.Errorf("another node lists %+v, %v", got, err)
	}
	if got, err := api.ReadOwnBackup.Call(f.Ctx, other, read); !rpc.IsRefusal(err) {
		t.Errorf("another node reads %q, %v", got, err)
	}
}

func TestANodeCannotPushOthersBackupsOut(t *testing.T) {
	f := start(t)
	store := func(node, path, content string) {
		caller := f.node(node)
		upload, err := api.StoreBackup.Upload(f.Ctx, caller, strings.NewReader(content))
		f.check(err)
		_, err = api.StoreBackup.Call(f.Ctx, caller, api.BackupRequest{Run: api.Run{RunID: uuid.NewString()}, Path: path, Upload: upload})
		f.check(err)
	}
	store(victim, "/etc/motd", "the oldest backup of all")
	store(victim, "/etc/motd", "its successor")
	for letter := range strings.SplitSeq("abcdefgh", "") {
		store(rogue, "/"+letter, strings.Repeat(letter, bucketSize/4))
	}

	admin := rpc.OperatorCaller(f.Connect(api.RoleAdmin, "admin"), "admin")
	_, err := api.PruneBackups.Call(f.Ctx, admin, api.PruneRequest{})
	f.check(err)
	listed, err := api.ListBackups.Call(f.Ctx, admin, backupindex.Query{})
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
