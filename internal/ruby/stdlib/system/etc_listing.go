package system

import (
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// This file lists all users or all groups. The list comes from getent, which asks the C library just as Ruby does,
// so it has the accounts of directory services too, in the same order.

// listingTimeout is how long getent may take. It is the same as for looking up one account.
const listingTimeout = time.Minute

// accountCursor is how far a script has read the users or the groups.
type accountCursor struct {
	// isOpen is set once the accounts have been listed. The accounts that have not been read yet are in remaining.
	isOpen    bool
	remaining []vm.Value
	// isIterating is set while the block of Etc.passwd or Etc.group runs.
	isIterating bool
}

// accountCursors holds the two cursors of a machine.
type accountCursors struct{ users, groups accountCursor }

// listingFunctions returns the functions of Etc that go through all accounts.
func listingFunctions() vm.Methods {
	return vm.Methods{
		"passwd":            listingFunction("passwd", eachAccount),
		"getpwent":          listingFunction("passwd", nextAccount),
		"setpwent endpwent": listingFunction("passwd", rewindAccounts),
		"group":             listingFunction("group", eachAccount),
		"getgrent":          listingFunction("group", nextAccount),
		"setgrent endgrent": listingFunction("group", rewindAccounts),
	}
}

// listingFunction returns a function that works on the cursor of a database, which is "passwd" or "group".
func listingFunction(database string, run func(c vm.Call, database string, cursor *accountCursor) vm.Value) vm.Builtin {
	return vm.Func(0, 0, func(c vm.Call) vm.Value {
		if runtime.GOOS != "linux" {
			c.Refuse("Etc.%s on a system other than Linux", c.Name)
		}
		cursors := vm.State[accountCursors](c.Machine)
		if database == "group" {
			return run(c, database, &cursors.groups)
		}
		return run(c, database, &cursors.users)
	})
}

// eachAccount is Etc.passwd and Etc.group. Without a block they return the next account.
func eachAccount(c vm.Call, database string, cursor *accountCursor) vm.Value {
	if c.Block == nil {
		return nextAccount(c, database, cursor)
	}
	if cursor.isIterating {
		c.Raise("RuntimeError", "parallel %s iteration", database)
	}
	*cursor = accountCursor{isIterating: true}
	defer func() { *cursor = accountCursor{} }()
	for {
		next := nextAccount(c, database, cursor)
		if next == nil {
			return nil
		}
		c.Yield(c.Block, next)
	}
}

// nextAccount returns nil after the last account.
func nextAccount(c vm.Call, database string, cursor *accountCursor) vm.Value {
	if !cursor.isOpen {
		cursor.remaining = listAccounts(c, database)
		cursor.isOpen = true
	}
	if len(cursor.remaining) == 0 {
		return nil
	}
	next := cursor.remaining[0]
	cursor.remaining = cursor.remaining[1:]
	return next
}

func rewindAccounts(_ vm.Call, _ string, cursor *accountCursor) vm.Value {
	cursor.isOpen = false
	return nil
}

func listAccounts(c vm.Call, database string) []vm.Value {
	listed := runGetent(c, database)
	// If the file cannot be read, no line counts as local.
	file, _ := os.ReadFile("/etc/" + database)
	isLocal := map[string]bool{}
	for line := range strings.SplitSeq(string(file), "\n") {
		isLocal[line] = true
	}
	var entries []vm.Value
	for line := range strings.Lines(listed) {
		line = strings.TrimSuffix(line, "\n")
		fields := strings.Split(line, ":")
		c.Spend(len(fields))
		if database == "group" {
			entries = append(entries, listedGroup(c, fields))
		} else {
			entries = append(entries, listedUser(c, fields, isLocal[line]))
		}
	}
	return entries
}

// runGetent returns the lines of a database. It refuses unless it is sure to have them all.
func runGetent(c vm.Call, database string) string {
	c.Spend(stepsPerCommand)
	var output, complaints Output
	getent := command.Command{Args: []string{"getent", database}, Stdout: &output, Stderr: &complaints, Timeout: listingTimeout}
	result, err := getent.Run(c.Context())
	c.CheckTime()
	// getent complains of an account that it cannot print, and leaves it out.
	if err != nil || result.Status != 0 || output.Overflowed || complaints.String() != "" {
		c.Refuse("Etc.%s where getent cannot list all accounts", c.Name)
	}
	return output.String()
}

// listedUser converts the fields name:password:uid:gid:gecos:home:shell. isLocal says that /etc/passwd has exactly this line.
func listedUser(c vm.Call, fields []string, isLocal bool) vm.Value {
	checkFieldCount(c, fields, userMembers)
	user := account.Account{
		Name: fields[0], Password: fields[1], ID: listedID(c, fields[2]), GID: listedID(c, fields[3]),
		Comment: fields[4], Home: fields[5], Shell: fields[6],
	}
	converted := userEntry(c, user)
	// getent prints a space in place of a colon or a line break, which a directory service may have there.
	converted.hasUnsureGecos = !isLocal && strings.Contains(user.Comment, " ")
	return vm.NewObject(c.Class("Etc::Passwd"), converted)
}

// listedGroup converts the fields name:password:gid:members.
func listedGroup(c vm.Call, fields []string) vm.Value {
	checkFieldCount(c, fields, groupMembers)
	group := account.Account{Name: fields[0], Password: fields[1], ID: listedID(c, fields[2]), Members: strings.Split(fields[3], ",")}
	return vm.NewObject(c.Class("Etc::Group"), groupEntry(c, group))
}

func checkFieldCount(c vm.Call, fields []string, members string) {
	if len(fields) != len(strings.Fields(members)) {
		c.Refuse("Etc.%s where getent prints an account in an unusual form", c.Name)
	}
}

func listedID(c vm.Call, field string) int {
	id, isNumber := account.Number(field)
	if !isNumber {
		c.Refuse("Etc.%s where an account has no ID", c.Name)
	}
	return id
}
