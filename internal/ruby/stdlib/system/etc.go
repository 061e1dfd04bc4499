package system

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/support/account"
)

// accounts holds a machine's tables of users and groups.
type accounts struct{ users, groups *account.Table }

// entry is the Native of an Etc::Passwd or an Etc::Group. Its hash holds the members by name.
type entry struct {
	members *vm.Hash
	// hasUnsureGecos is set if the C library may have another text for that member; see [listedUser].
	hasUnsureGecos bool
}

func accountsOf(c vm.Call) *accounts {
	refuseOnWindows(c)
	c.Spend(stepsPerAccess)
	tables := vm.State[accounts](c.Machine)
	if tables.users == nil {
		tables.users = account.Users()
		tables.groups = account.Groups()
	}
	return tables
}

func findAccount(c vm.Call, table *account.Table, key string) (account.Account, bool) {
	found, err := table.Find(c.Context(), key)
	c.CheckTime()
	if errors.Is(err, account.ErrLookup) {
		c.Refuse("looking up an account where getent does not finish")
	}
	if err != nil && runtime.GOOS != "linux" {
		// Without getent, the accounts of a directory service cannot be seen.
		c.Refuse("looking up an account that is not in /etc")
	}
	return found, err == nil
}

// findByName never takes a name for a number.
func findByName(c vm.Call, table *account.Table, name string) (account.Account, bool) {
	found, ok := findAccount(c, table, name)
	// getent also reads a number that has spaces or a plus before it, or that is too large for an ID.
	isNumber := strings.Trim(strings.TrimLeft(name, rubytext.Space+"+-"), "0123456789") == ""
	return found, ok && (!isNumber || found.Name == name)
}

// existingUser finds the user whose home is asked for, and raises if there is no user of that name.
func existingUser(c vm.Call, name string) account.Account {
	user, found := findByName(c, accountsOf(c).users, name)
	if !found {
		c.Raise("ArgumentError", "user %s doesn't exist", name)
	}
	return user
}

func etcDefinitions() []vm.Definition {
	return []vm.Definition{
		{Name: "Etc", IsModule: true, Functions: vm.Methods{
			"getpwnam": vm.Func(1, 1, getUser), "getpwuid": vm.Func(0, 1, getUser),
			"getgrnam": vm.Func(1, 1, getGroup), "getgrgid": vm.Func(0, 1, getGroup),
			"nprocessors": vm.Func(0, 0, func(vm.Call) vm.Value { return runtime.NumCPU() }),
			"uname": vm.Func(0, 0, func(c vm.Call) vm.Value {
				names := systemNames(c)
				hash := vm.NewHash()
				for i, key := range []vm.Symbol{"sysname", "nodename", "release", "version", "machine"} {
					hash.Set(c.Machine, key, vm.NewEncoded(names[i], vm.Binary))
				}
				return hash
			}),
		}},
		{Name: "Etc", Functions: listingFunctions()},
		{Name: "Etc::Passwd", Superclass: "Struct", Methods: entryMethods(userMembers)},
		{Name: "Etc::Group", Superclass: "Struct", Methods: entryMethods(groupMembers)},
		{Name: "Socket", ClassMethods: vm.Methods{"gethostname": vm.Func(0, 0, func(c vm.Call) vm.Value {
			name, err := os.Hostname()
			zeroOrRaise(c, err, "- gethostname(3)")
			return vm.NewEncoded(name, vm.Binary)
		})}},
	}
}

const (
	userMembers  = "name passwd uid gid gecos dir shell"
	groupMembers = "name passwd gid mem"
)

// lookUp finds the account that the argument names or numbers, and raises if there is none.
func lookUp(c vm.Call, table *account.Table, noun string, id int) account.Account {
	var key string
	find := findAccount
	if strings.HasSuffix(c.Name, "nam") {
		key = c.Path(c.ToString(c.Args[0]))
		find = findByName
	} else {
		if len(c.Args) > 0 {
			id = c.ToInt(c.Args[0])
		}
		key = strconv.Itoa(id)
	}
	found, ok := find(c, table, key)
	if !ok {
		c.Raise("ArgumentError", "can't find %s for %s", noun, key)
	}
	return found
}

func getUser(c vm.Call) vm.Value {
	user := lookUp(c, accountsOf(c).users, "user", os.Getuid())
	return vm.NewObject(c.Class("Etc::Passwd"), userEntry(c, user))
}

func getGroup(c vm.Call) vm.Value {
	group := lookUp(c, accountsOf(c).groups, "group", os.Getgid())
	return vm.NewObject(c.Class("Etc::Group"), groupEntry(c, group))
}

func userEntry(c vm.Call, user account.Account) entry {
	return newEntry(c, userMembers, vm.NewString(user.Name), vm.NewEncoded(user.Password, vm.Binary),
		user.ID, user.GID, vm.NewString(user.Comment), vm.NewString(user.Home), vm.NewString(user.Shell))
}

func groupEntry(c vm.Call, group account.Account) entry {
	members := slices.DeleteFunc(slices.Clone(group.Members), func(name string) bool { return name == "" })
	password := vm.NewEncoded(group.Password, vm.Binary)
	return newEntry(c, groupMembers, vm.NewString(group.Name), password, group.ID, vm.NewStrings(members))
}

func newEntry(c vm.Call, names string, values ...vm.Value) entry {
	members := vm.NewHash()
	for i, name := range strings.Fields(names) {
		members.Set(c.Machine, vm.Symbol(name), values[i])
	}
	return entry{members: members}
}

// all returns the members for a method that reads every one of them.
func (e entry) all(c vm.Call) *vm.Hash {
	if e.hasUnsureGecos {
		c.Refuse("the gecos of a listed user who is not in /etc/passwd")
	}
	return e.members
}

func (e entry) member(c vm.Call, name string) vm.Value {
	members := e.members
	if name == "gecos" {
		members = e.all(c)
	}
	member, found := members.Get(c.Machine, vm.Symbol(name))
	if !found {
		c.Refuse("this member of an account")
	}
	return member
}

func entryMethods(names string) vm.Methods {
	return vm.Methods{
		names:         vm.Method(0, 0, func(c vm.Call, e entry) vm.Value { return e.member(c, c.Name) }),
		"[]":          vm.Method(1, 1, func(c vm.Call, e entry) vm.Value { return e.member(c, c.ToS(c.Args[0])) }),
		"to_a values": vm.Method(0, 0, func(c vm.Call, e entry) vm.Value { return c.Send(e.all(c), "values") }),
		"members":     vm.Method(0, 0, func(c vm.Call, e entry) vm.Value { return c.Send(e.members, "keys") }),
		"to_h": vm.Method(0, 0, func(c vm.Call, e entry) vm.Value {
			return c.SendWith(e.all(c).Copy(c.Machine), "to_h", c.Arguments)
		}),
	}
}
