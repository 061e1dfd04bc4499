package store

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// LossError says that a store has lost data, so a row that is missing from it may once have existed. It is also a
// [rpc.Refusal], since asking again does not help.
type LossError struct {
	// Store is the name that `bunraku stores` shows.
	Store string
	How   string
	// ID tells this loss from the store's earlier ones.
	ID string
}

func (e *LossError) Error() string {
	return fmt.Sprintf("the store %q has lost data: %s. %s", e.Store, e.How, adviceFor(e.Store))
}

// Unwrap makes the error a refusal.
func (e *LossError) Unwrap() error { return &rpc.Refusal{Reason: e.Error()} }

// UnreadableError says that one row of a store is damaged. It is also a [rpc.Refusal].
type UnreadableError struct {
	Key    string
	stream string
	// revision is 0 if the bus lists the row but does not give it.
	revision uint64
}

func (e *UnreadableError) Error() string {
	store := storeName(e.stream)
	advice := "If it is a node's, run that node. Otherwise drop it with `bunraku stores accept " + store + "`"
	if e.revision == 0 {
		advice = adviceForBlock(e.stream)
	}
	return fmt.Sprintf("the row %q of the store %q cannot be read. %s", e.Key, store, advice)
}

// Unwrap makes the error a refusal.
func (e *UnreadableError) Unwrap() error { return &rpc.Refusal{Reason: e.Error()} }

// IsLoss reports whether err is or wraps a [LossError].
func IsLoss(err error) bool {
	var loss *LossError
	return errors.As(err, &loss)
}

// IsUnreadable reports whether err is or wraps an [UnreadableError].
func IsUnreadable(err error) bool {
	var unreadable *UnreadableError
	return errors.As(err, &unreadable)
}

// IsDamage reports whether err comes from a damaged store, and not from a store that is unreachable.
func IsDamage(err error) bool { return IsLoss(err) || IsUnreadable(err) }

// storeName shortens the name of a stream, such as KV_BUNRAKU_EXPORT_PARTS, to export-parts.
func storeName(stream string) string {
	name := strings.TrimPrefix(strings.TrimPrefix(stream, "KV_"), "BUNRAKU_")
	return strings.ReplaceAll(strings.ToLower(name), "_", "-")
}

// adviceFor says what to do about a store's loss.
func adviceFor(store string) string {
	accept := "`bunraku stores accept " + store + "`"
	restore := "Restore a backup of the server, or go on without what is lost by " + accept
	switch store {
	case "exports":
		return "Collectors get no catalog until every node has run again. To go on without those that cannot, use " + accept
	case "nodes", "inventory", "presence":
		return "Let every node run, and then use " + accept
	case "certificates":
		return "Each ca makes it again from its folder, within ten minutes or when it is restarted"
	case "tokens":
		return "No token is taken, since one that was spent may look unused. Delete those that `bunraku ca token list` should not show, and then use " + accept
	case "machines":
		return "No machine is created, destroyed or installed. Restore a backup of the server. Or take the installed machines out of netboot's policy, which would wipe them, and then use " + accept
	case "holds":
		return "No node gets a new catalog. See that the deployed code is fit for all nodes, and then use " + accept
	case "pause":
		return "No run is handed out. Use `bunraku pause` if the fleet was paused, and then " + accept
	case "jobs", "rollouts":
		return "No job goes on. Use " + accept + ", and then request again the jobs that are missing"
	case "events":
		return "Restart any reporter that was running at the time. " + restore
	case "backups", "module-files":
		return "Nothing is pruned. " + restore
	}
	return restore
}

// adviceForBlock says how to remove a damaged message. nats-server drops one only when it starts without the stream's
// index.
func adviceForBlock(stream string) string {
	return fmt.Sprintf("Stop the bus, remove the file streams/%[1]s/msgs/index.db from its store, and start it: it then drops what is damaged. "+
		"If that does not help, move the folder streams/%[1]s out of the store", stream)
}
