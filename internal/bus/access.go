package bus

import (
	"slices"
	"strconv"

	"github.com/bunraku-project/bunraku/events"
)

// Role is what a client of a fleet's bus is. No two roles share a NATS account,
// since within one account a forged reply subject can reach any subject.
type Role string

// The roles. Watch, run and admin are for people and programs, and each includes the one before.
const (
	// RoleEnrol is a client with no certificate. Its name is the token that it connected with.
	RoleEnrol   Role = "enrol"
	RoleNode    Role = "node"
	RoleWatch   Role = "watch"
	RoleRun     Role = "run"
	RoleAdmin   Role = "admin"
	RoleService Role = "service"
	// RoleSystem is the certificate authority, when it disconnects a revoked client, or asks the servers how they are.
	RoleSystem Role = "system"
)

// EnrolPrefix and the [Token] of a client's name make the one subject of [RoleEnrol].
const EnrolPrefix = "bunraku.enrol."

const (
	// PullPrefix starts the subject on which the accounts bring an operator's pull to the reporter:
	// the operator's name, the stream and the consumer follow. JetStream's own has only the last two.
	PullPrefix = "$JS.API.CONSUMER.MSG.NEXT."
	// PulledPrefix starts the subject that reaches an operator's inbox: its account and the rest of the inbox's name follow.
	PulledPrefix = "bunraku.pulled."
	// AckPrefix is what the accounts put in the place of "$JS.ACK." in an operator's acknowledgement.
	AckPrefix = "bunraku.ack."

	// OperatorAccounts is how many accounts for operators deploy/nats/accounts.conf has.
	OperatorAccounts = 128
	// SharedAdminAccount is for the admins to whom no [OperatorAccount] can be lent.
	SharedAdminAccount = "ADMINS"
)

// OperatorAccount names one of the accounts for operators, counting from 1.
func OperatorAccount(number int) string { return "OPERATOR_" + strconv.Itoa(number) }

// IsOperator reports whether the role is one for people and programs.
func (r Role) IsOperator() bool { return r == RoleWatch || r == RoleRun || r == RoleAdmin }

// Grant is what the bus lets one client do.
type Grant struct {
	// Account is empty for an operator, whom the certificate authority lends an [OperatorAccount].
	Account string
	// Publish and Subscribe are never empty, since NATS reads that as "everything".
	Publish, Subscribe []string
}

// operatorCalls lists the private calls that a role adds to those of the one before.
func operatorCalls(role Role) []endpoint {
	switch role {
	case RoleWatch:
		return []endpoint{
			ListNodes.endpoint(), ListExports.endpoint(), ListBackups.endpoint(), ListAlerts.endpoint(),
			ListRuns.endpoint(), ListChanges.endpoint(), GetReport.endpoint(), ListQuiet.endpoint(), CountRuns.endpoint(),
			ShowPause.endpoint(), ListHolds.endpoint(), ListDamage.endpoint(), ListActions.endpoint(), ConsoleLogin(RoleWatch).endpoint(),
		}
	case RoleRun:
		return []endpoint{PauseFleet.endpoint(), ResumeFleet.endpoint(), ReleaseHolds.endpoint(), ConsoleLogin(RoleRun).endpoint()}
	case RoleAdmin:
		return []endpoint{
			SettleDeadLetters.endpoint(), AcceptDamage.endpoint(),
			PreviewNode.endpoint(), PreviewInputs.endpoint(), PreviewExports.endpoint(), PreviewQuery.endpoint(),
			ForgetPresence.endpoint(), ForgetNode.endpoint(), WithdrawExports.endpoint(),
			PurgeCertificate.endpoint(), ListCertificates.endpoint(), SignRequest.endpoint(), RejectRequest.endpoint(),
			RevokeCertificates.endpoint(), IssueCredentials.endpoint(),
			CreateToken.endpoint(), ListTokens.endpoint(), DeleteToken.endpoint(),
			ReadBackup.endpoint(), PruneBackups.endpoint(), ConsoleLogin(RoleAdmin).endpoint(),
		}
	default:
		return nil
	}
}

// servicesOnly reports whether no node or operator may make a call.
func (e endpoint) servicesOnly() bool {
	listed := slices.Concat(operatorCalls(RoleWatch), operatorCalls(RoleRun), operatorCalls(RoleAdmin))
	return e.root == adminRoot && !slices.ContainsFunc(listed, func(call endpoint) bool {
		return call == e || call.route == e.route && (e.verb == verbGet || e.verb == verbDrop)
	})
}

// endpoint is a method without its types.
type endpoint struct {
	route
	verb string
}

func (m Method[Request, Reply]) endpoint() endpoint { return endpoint{m.route, m.verb} }

// Grant returns what a client of this role and name may do. It fails for a name that
// could act as a wildcard, and for a role that it does not know.
func (r Role) Grant(name string) (Grant, error) {
	inbox := "_INBOX." + Token(name) + ".>"
	switch r {
	case RoleEnrol:
		return Grant{"ENROL", []string{EnrolPrefix + Token(name)}, []string{inbox}}, nil
	case RoleNode:
		publish := []string{nodeRoot + ".*.*." + name, events.ProgressSubject(name)}
		return checked(Grant{"NODES", publish, []string{WakeSubject(name), inbox}}, events.CheckNode(name))
	case RoleWatch:
		return operatorGrant(name, RoleWatch)
	case RoleRun:
		return operatorGrant(name, RoleWatch, RoleRun)
	case RoleAdmin:
		return operatorGrant(name, RoleWatch, RoleRun, RoleAdmin)
	case RoleService:
		return Grant{"CORE", []string{">"}, []string{">"}}, nil
	case RoleSystem:
		const ping = "$SYS.REQ.SERVER.PING."
		return Grant{"SYS", []string{ping + "CONNZ", ping + "IDZ", ping + "HEALTHZ", ping + "JSZ", "$SYS.REQ.SERVER.*.KICK"}, []string{"_INBOX.>"}}, nil
	default:
		return Grant{}, Refuse("%.40q is not a role", string(r))
	}
}

func operatorGrant(name string, roles ...Role) (Grant, error) {
	// Nobody else is in the account, so stock clients need no inbox prefix.
	g := Grant{Subscribe: []string{events.SubjectAllProgress, events.SubjectAllRecords, "_INBOX.>"}}
	for _, role := range roles {
		switch role {
		case RoleWatch:
			g.Publish = append(g.Publish, events.ShowJobSubject(name), events.JetStreamPrefix(name)+".>")
			for _, stream := range []string{events.StreamRecord, events.StreamProgress} {
				g.Publish = append(g.Publish, PullPrefix+name+"."+stream+".*", AckPrefix+stream+".>")
			}
		case RoleRun:
			g.Publish = append(g.Publish, events.SubjectRequestRun, events.RequestRunSubject(name), events.CancelJobSubject(name))
		}
		for _, call := range operatorCalls(role) {
			for _, verb := range []string{call.verb, verbGet, verbDrop, verbProbe} {
				g.Publish = append(g.Publish, call.subject(verb, name))
			}
		}
	}
	return checked(g, events.CheckOperator(name))
}

func checked(g Grant, err error) (Grant, error) {
	if err != nil {
		return Grant{}, err
	}
	return g, nil
}
