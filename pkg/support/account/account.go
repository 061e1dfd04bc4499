// Package account looks up users and groups without the C library: in
// /etc/passwd and /etc/group, and then through getent, which knows directory services.
package account

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// ErrLookup says that getent failed or did not finish, so it is not known whether the account exists.
var ErrLookup = errors.New("cannot look up the account")

// Account is a user or a group.
type Account struct {
	Name string
	ID   int
	// Password is the field of that name, which is usually a placeholder.
	Password string
	// GID, Comment, Home and Shell are set only for a user.
	GID                  int
	Comment, Home, Shell string
	// Members is set only for a group.
	Members []string
}

// Table is the database of users or of groups. It reads its file again when the file changes, as it does when a run adds an account. It is
// not safe for concurrent use.
type Table struct {
	database, noun string
	loaded         os.FileInfo
	accounts       []Account
	// byKey finds an account by its name or its number.
	byKey map[string]Account
}

// Users returns the table of users.
func Users() *Table { return &Table{database: "passwd", noun: "user"} }

// Groups returns the table of groups.
func Groups() *Table { return &Table{database: "group", noun: "group"} }

// Number returns the id that text spells, if it is a number and not a name.
func Number(text string) (int, bool) {
	if text == "" || text[0] < '0' || text[0] > '9' {
		return 0, false
	}
	id, err := strconv.ParseUint(text, 10, 32)
	return int(id), err == nil
}

// ID returns the UID or GID of a name. A number is returned as it is, whether or not an account has it.
func (t *Table) ID(ctx context.Context, nameOrNumber string) (int, error) {
	if id, numeric := Number(nameOrNumber); numeric {
		return id, nil
	}
	found, err := t.Find(ctx, nameOrNumber)
	return found.ID, err
}

// Name returns the name of a number, or the number if it has none.
func (t *Table) Name(ctx context.Context, id int) string {
	if found, err := t.Find(ctx, strconv.Itoa(id)); err == nil {
		return found.Name
	}
	return strconv.Itoa(id)
}

// Find returns the account with a name or number. An error other than [ErrLookup] means that there is none.
func (t *Table) Find(ctx context.Context, key string) (Account, error) {
	t.load()
	if found, ok := t.byKey[key]; ok {
		return found, nil
	}
	line, err := getent(ctx, t.database, key)
	if err != nil {
		return Account{}, err
	}
	if found, ok := t.parse(line); ok {
		t.byKey[key] = found
		return found, nil
	}
	return Account{}, fmt.Errorf("there is no %s '%s'", t.noun, key)
}

// Of returns the GIDs of all the groups that a user is in. Call it on the table of groups.
func (t *Table) Of(ctx context.Context, user Account) ([]int, error) {
	t.load()
	ids := []int{user.GID}
	for _, group := range t.accounts {
		if slices.Contains(group.Members, user.Name) {
			ids = append(ids, group.ID)
		}
	}
	// getent prints the user's name, and then the GIDs.
	answer, err := getent(ctx, "initgroups", user.Name)
	if err != nil {
		return nil, err
	}
	for field := range strings.FieldsSeq(strings.TrimPrefix(answer, user.Name)) {
		if id, numeric := Number(field); numeric {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// load reads the file, unless it is unchanged since the last time.
func (t *Table) load() {
	path := "/etc/" + t.database
	info, _ := os.Stat(path)
	old := t.loaded
	isSameFile := old != nil && info != nil && os.SameFile(old, info)
	if isSameFile && old.Size() == info.Size() && old.ModTime().Equal(info.ModTime()) {
		return
	}
	// If the file cannot be read, there is still getent.
	data, _ := os.ReadFile(path)
	t.loaded = info
	t.accounts = nil
	t.byKey = map[string]Account{}
	for line := range strings.Lines(string(data)) {
		if found, ok := t.parse(line); ok {
			t.accounts = append(t.accounts, found)
		}
	}
	// The accounts are taken backwards, so that the first account with a name or number wins.
	for _, found := range slices.Backward(t.accounts) {
		t.byKey[found.Name] = found
		t.byKey[strconv.Itoa(found.ID)] = found
	}
}

// parse reads a line of passwd (name:password:uid:gid:comment:home:shell) or of group (name:password:gid:members).
func (t *Table) parse(line string) (found Account, ok bool) {
	fields := strings.Split(strings.TrimSpace(line), ":")
	if len(fields) < 4 || strings.HasPrefix(line, "#") {
		return found, false
	}
	found.Name = fields[0]
	found.Password = fields[1]
	found.ID, ok = Number(fields[2])
	if t.database == "group" {
		found.Members = strings.Split(fields[3], ",")
		return found, ok
	}
	var hasGroup bool
	found.GID, hasGroup = Number(fields[3])
	if len(fields) > 5 {
		found.Comment = fields[4]
		found.Home = fields[5]
	}
	if len(fields) > 6 {
		found.Shell = fields[6]
	}
	return found, ok && hasGroup
}

// getent returns the output of the program getent for a key, or "" if there is no such key or no getent. A key that starts with a dash
// would be taken for an option.
func getent(ctx context.Context, database, key string) (string, error) {
	if key == "" || key[0] == '-' {
		return "", nil
	}
	var out strings.Builder
	lookUp := command.Command{Args: []string{"getent", database, key}, Stdout: &out, Timeout: time.Minute}
	result, err := lookUp.Run(ctx)
	if err == nil && !isAnswer(database, result.Status) {
		err = fmt.Errorf("exit status %d", result.Status)
	}
	if err != nil && !errors.Is(err, command.ErrNoProgram) {
		return "", fmt.Errorf("%w: getent %s %s: %w", ErrLookup, database, key, err)
	}
	return out.String(), nil
}

// isAnswer reports whether an exit status of getent stands for an answer, and not for a failure.
func isAnswer(database string, status int) bool {
	const unknownDatabase, noSuchKey = 1, 2
	// Only the GNU C library's getent has initgroups.
	return status == 0 || status == noSuchKey || status == unknownDatabase && database == "initgroups"
}
