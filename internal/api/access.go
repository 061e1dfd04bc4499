package api

import (
	"slices"
	"strconv"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// Role is the kind of client on a fleet's bus, such as a node or an admin. No two roles share a NATS account, since within
// one account a forged reply subject can reach any subject.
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
	// RoleQuery may use PuppetDB's query API, over HTTPS. The bus refuses it.
	RoleQuery Role = "query"
	// RoleSystem is the certificate authority, when it disconnects a revoked client, or asks the servers how they are.
	RoleSystem Role = "system"
)

// EnrolPrefix and the [rpc.Token] of a client's name make the one subject of [RoleEnrol].
const EnrolPrefix = "bunraku.enrol."

const (
	// PullPrefix starts the subject on which an operator's pull from a consumer reaches the reporter. The operator's
	// name, the stream and the consumer follow. JetStream's own subject has only the last two.
	PullPrefix = "$JS.API.CONSUMER.MSG.NEXT."
	// PulledPrefix starts the subject that reaches an operator's inbox: its account and the rest of the inbox's name follow.
	PulledPrefix = "bunraku.pulled."
	// AckPrefix replaces "$JS.ACK." in an operator's acknowledgement, by a mapping in deploy/nats/accounts.conf.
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

// Grant holds one client's permissions on the bus.
type Grant struct {
	// Account is empty for an operator. The certificate authority lends each operator an [OperatorAccount].
	Account string
	// Publish and Subscribe are never empty, since NATS reads an empty list as "everything".
	Publish, Subscribe []string
}

// operatorCalls lists the private calls that a role adds to those of the next lower role.
func operatorCalls(role Role) []rpc.Endpoint {
	switch role {
	case RoleWatch:
		return []rpc.Endpoint{
			ListNodes.Endpoint(), ListExports.Endpoint(), ListBackups.Endpoint(), ListAlerts.Endpoint(),
			ListRuns.Endpoint(), ListChanges.Endpoint(), GetReport.Endpoint(), ListQuiet.Endpoint(), CountRuns.Endpoint(),
			FindJob.Endpoint(), ShowPause.Endpoint(), ListHolds.Endpoint(), ListDamage.Endpoint(), ListActions.Endpoint(),
			ConsoleLogin(RoleWatch).Endpoint(), ListMachines.Endpoint(),
		}
	case RoleRun:
		return []rpc.Endpoint{
			PauseFleet.Endpoint(), ResumeFleet.Endpoint(), ReleaseHolds.Endpoint(), ConsoleLogin(RoleRun).Endpoint(),
			CheckRollout.Endpoint(), StartRollout.Endpoint(),
		}
	case RoleAdmin:
		return []rpc.Endpoint{
			SettleDeadLetters.Endpoint(), AcceptDamage.Endpoint(),
			PreviewNode.Endpoint(), PreviewInputs.Endpoint(), PreviewExports.Endpoint(), PreviewQuery.Endpoint(),
			ForgetPresence.Endpoint(), ForgetNode.Endpoint(), WithdrawExports.Endpoint(),
			PurgeCertificate.Endpoint(), ListCertificates.Endpoint(), SignRequest.Endpoint(), RejectRequest.Endpoint(),
			RevokeCertificates.Endpoint(), IssueCredentials.Endpoint(),
			CreateToken.Endpoint(), ListTokens.Endpoint(), DeleteToken.Endpoint(),
			FindMachine.Endpoint(), ClaimMachine.Endpoint(), InviteMachine.Endpoint(), NoteCreated.Endpoint(), NoteFailed.Endpoint(),
			NoteDestroying.Endpoint(), NoteDestroyed.Endpoint(), ReinstallMachine.Endpoint(), ForgetMachine.Endpoint(),
			ReadBackup.Endpoint(), PruneBackups.Endpoint(), ConsoleLogin(RoleAdmin).Endpoint(),
		}
	default:
		return nil
	}
}

const (
	// NodesAccount is the account that all nodes share.
	NodesAccount = "NODES"
	// CountSubscriptionsSubject is where each NATS server tells the role system how many subscriptions a subject has.
	CountSubscriptionsSubject = "$SYS.REQ.ACCOUNT.NSUBS"
)

// IsServicesOnly reports whether no node or operator may make a call.
func IsServicesOnly(e rpc.Endpoint) bool {
	listed := slices.Concat(operatorCalls(RoleWatch), operatorCalls(RoleRun), operatorCalls(RoleAdmin))
	return e.IsAdmin() && !slices.ContainsFunc(listed, func(call rpc.Endpoint) bool { return call.Includes(e) })
}

// Grant returns the permissions of a client with this role and name. It fails for a name that could act as a wildcard, and
// for a role that it does not know.
func (r Role) Grant(name string) (Grant, error) {
	inbox := "_INBOX." + rpc.Token(name) + ".>"
	switch r {
	case RoleEnrol:
		return Grant{Account: "ENROL", Publish: []string{EnrolPrefix + rpc.Token(name)}, Subscribe: []string{inbox}}, nil
	case RoleNode:
		publish := []string{rpc.NodeSubjects(name), events.ProgressSubject(name)}
		subscribe := []string{WakeSubject(name), inbox}
		return checked(Grant{Account: NodesAccount, Publish: publish, Subscribe: subscribe}, events.CheckNode(name))
	case RoleWatch:
		return operatorGrant(name, RoleWatch)
	case RoleRun:
		return operatorGrant(name, RoleWatch, RoleRun)
	case RoleAdmin:
		return operatorGrant(name, RoleWatch, RoleRun, RoleAdmin)
	case RoleService:
		return Grant{Account: "CORE", Publish: []string{">"}, Subscribe: []string{">"}}, nil
	case RoleQuery:
		return Grant{}, rpc.Refuse("the role query is for PuppetDB's query API, and may not use the bus")
	case RoleSystem:
		// The first prefix asks all NATS servers, and the second a single one.
		const ping = "$SYS.REQ.SERVER.PING."
		const one = "$SYS.REQ.SERVER.*."
		return Grant{
			Account: "SYS",
			Publish: []string{
				ping + "CONNZ", ping + "IDZ", ping + "HEALTHZ", ping + "JSZ", one + "CONNZ", one + "ROUTEZ", one + "KICK", CountSubscriptionsSubject,
			},
			Subscribe: []string{"_INBOX.>"},
		}, nil
	default:
		return Grant{}, rpc.Refuse("%.40q is not a role", string(r))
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
			g.Publish = append(g.Publish, call.Subjects(name)...)
		}
	}
	return checked(g, events.CheckOperator(name))
}

// checked returns the grant only if the check of the client's name gave no error.
func checked(g Grant, err error) (Grant, error) {
	if err != nil {
		return Grant{}, err
	}
	return g, nil
}
