package netboot

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/services/ca"
)

const (
	firstMAC  = "52:54:00:00:00:01"
	secondMAC = "52:54:00:00:00:02"
	dbRule    = "  - {match: {serial: A1}, installer: debian, name: db01.example.com, role: db, environment: staging}\n"
	acmeRule  = "  - {match: {vendor: Acme}, installer: rocky, name: 'web-{mac}', role: web}\n"
)

// network is a real bus and ca with the service, and plays the machines that boot.
type network struct {
	*fleettest.Fleet
	t       *testing.T
	dir     string
	service *Service
	admin   rpc.Caller
}

func startNetwork(t *testing.T, rules string, configure ...func(*ca.Config)) *network {
	t.Parallel()
	n := &network{Fleet: fleettest.Start(t, configure...), t: t, dir: t.TempDir()}
	var err error
	n.service, err = Start(n.Ctx, Config{Conn: n.Connect(api.RoleService, "netboot"), Log: n.Log, Listen: "127.0.0.1:0", PolicyFile: n.setRules(rules)})
	bustest.Check(t, err)
	t.Cleanup(n.service.Stop)
	n.admin = rpc.OperatorCaller(n.Connect(api.RoleAdmin, "alice"), "alice")
	return n
}

func (n *network) setRules(rules string) string { return writePolicy(n.t, n.dir, testInstallers+rules) }

// request makes a request, under another host's name if one is given.
func (n *network) request(method, address, host string) (status int, body string) {
	request, err := http.NewRequestWithContext(n.Ctx, method, address, nil)
	if err != nil {
		return 0, err.Error()
	}
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (n *network) bootURL(described events.Hardware) string {
	encode := func(text string) []string { return []string{hex.EncodeToString([]byte(text))} }
	query := url.Values{"mac": {described.MAC}, "uuid": {described.UUID}, "serial": encode(described.Serial), "vendor": encode(described.Vendor)}
	return fmt.Sprintf("http://%s/boot?%s", n.service.Address(), query.Encode())
}

func (n *network) wantDisk(described events.Hardware) {
	n.t.Helper()
	if _, script := n.request(http.MethodGet, n.bootURL(described), ""); script != diskScript {
		n.t.Fatalf("%+v was told:\n%s", described, script)
	}
}

// wantInstaller returns the address of the answers, and the script that has it.
func (n *network) wantInstaller(described events.Hardware) (answersURL, script string) {
	n.t.Helper()
	_, script = n.request(http.MethodGet, n.bootURL(described), "")
	answersURL = regexp.MustCompile(`http://\S+/answers/\S+`).FindString(script)
	if answersURL == "" {
		n.t.Fatalf("%+v was told:\n%s", described, script)
	}
	return answersURL, script
}

func (n *network) wantStatus(want int, method, address string) string {
	n.t.Helper()
	status, body := n.request(method, address, "")
	if status != want {
		n.t.Fatalf("%s %s gave %d, want %d: %s", method, address, status, want, body)
	}
	return body
}

// install boots the installer, and returns the token in its answers.
func (n *network) install(described events.Hardware) string {
	n.t.Helper()
	answersURL, _ := n.wantInstaller(described)
	answers := n.wantStatus(http.StatusOK, http.MethodGet, answersURL)
	if encoded := regexp.MustCompile(`echo (\S+) >/target`).FindStringSubmatch(answers); encoded != nil {
		script, err := base64.StdEncoding.DecodeString(encoded[1])
		bustest.Check(n.t, err)
		answers = string(script)
	}
	return regexp.MustCompile(`bk1\.\w+\.\w+`).FindString(answers)
}

func (n *network) enrol(name, token string) error {
	_, err := nodeidentity.Ensure(n.Ctx, nodeidentity.Config{SSLDir: n.t.TempDir(), Certname: name, Servers: []string{n.Address()}, Log: n.Log, Token: token})
	return err
}

func call[Request, Reply any](n *network, method rpc.Method[Request, Reply], request Request) Reply {
	n.t.Helper()
	reply, err := method.Call(n.Ctx, n.admin, request)
	bustest.Check(n.t, err)
	return reply
}

// wantListed checks the state, the name and the start of the reason of the machine with an address.
func (n *network) wantListed(mac, want string) api.Machine {
	n.t.Helper()
	found := call(n, api.FindMachine, mac)
	if len(found) != 1 || !strings.HasPrefix(fmt.Sprintf("%s %s: %s", found[0].State, found[0].Name, found[0].Reason), want) {
		n.t.Fatalf("the list has %+v, want %q", found, want)
	}
	return found[0]
}

func TestAMachineIsInstalledOnceAndThenOnlyByRequest(t *testing.T) {
	n := startNetwork(t, "  []")
	machine := events.Hardware{MAC: firstMAC, Serial: "A1"}
	n.wantDisk(machine)
	n.wantListed(firstMAC, "seen : no rule")

	n.setRules(dbRule)
	first, script := n.wantInstaller(machine)
	if want := "hostname=db01 domain=example.com url=" + first + " console=ttyS0 ||"; !strings.Contains(script, want) {
		t.Errorf("the script lacks %q:\n%s", want, script)
	}
	n.wantListed(firstMAC, "due db01.example.com:")
	n.wantStatus(http.StatusMethodNotAllowed, http.MethodHead, first)
	n.wantStatus(http.StatusNotFound, http.MethodGet, first+"X")
	token := n.install(machine)
	n.wantStatus(http.StatusNotFound, http.MethodGet, first)
	// The installer restarts the machine before its node has enrolled.
	n.wantDisk(machine)
	if err := n.enrol("other", token); err == nil {
		t.Error("the token enrolled another name")
	}
	bustest.Check(t, n.enrol("db01.example.com", token))
	n.wantListed(firstMAC, "enrolled db01.example.com:")
	n.wantDisk(machine)

	// A request that is taken back leaves no ticket.
	call(n, api.ReinstallMachine, api.Reinstall{MAC: firstMAC})
	cancelled, _ := n.wantInstaller(machine)
	call(n, api.ReinstallMachine, api.Reinstall{MAC: firstMAC, Cancel: true})
	n.wantStatus(http.StatusNotFound, http.MethodGet, cancelled)
	n.wantDisk(machine)
	n.wantListed(firstMAC, "enrolled")

	call(n, api.ReinstallMachine, api.Reinstall{MAC: firstMAC})
	n.wantStatus(http.StatusNotFound, http.MethodGet, cancelled)
	bustest.Check(t, n.enrol("db01.example.com", n.install(machine)))
	n.wantDisk(machine)

	// Neither purging its node nor another name in the policy wipes it.
	call(n, api.PurgeCertificate, api.NodeName{Node: "db01.example.com"})
	n.setRules(strings.Replace(dbRule, "db01", "db02", 1))
	n.wantDisk(machine)
	n.wantListed(firstMAC, "revoked db01.example.com:")
	if _, err := api.ForgetMachine.Call(n.Ctx, n.admin, firstMAC); !rpc.IsRefusal(err) {
		t.Errorf("forgetting it gave %v", err)
	}

	var steps []string
	bustest.Check(t, events.NewClient(n.Connect(api.RoleService, "reader")).Read(n.Ctx, events.Filter{}, time.Time{}, func(e events.Event) error {
		steps = append(steps, strings.TrimPrefix(e.Type.Name(), "machine."))
		return nil
	}))
	want := "seen offered installing node.enrolled reinstall.requested offered reinstall.cancelled " +
		"reinstall.requested offered node.revoked installing node.enrolled node.revoked"
	if got := strings.Join(steps, " "); got != want {
		t.Errorf("the record has\n%s\nwant\n%s", got, want)
	}
}

func TestOfManyFetchesAtOnceOneGetsTheToken(t *testing.T) {
	n := startNetwork(t, acmeRule)
	answersURL, _ := n.wantInstaller(events.Hardware{MAC: firstMAC, Vendor: "Acme", Serial: "A1"})
	var fetched atomic.Int32
	var fetches sync.WaitGroup
	for range 8 {
		fetches.Go(func() {
			if _, body := n.request(http.MethodGet, answersURL, ""); strings.HasPrefix(body, "autopart\n\nnetwork --hostname=web-525400000001\n%post") {
				fetched.Add(1)
			}
		})
	}
	fetches.Wait()
	if tokens := call(n, api.ListTokens, rpc.Empty{}); fetched.Load() != 1 || len(tokens) != 1 {
		t.Errorf("%d fetches succeeded, and the tokens are %+v", fetched.Load(), tokens)
	}
}

func TestAnInstalledMachineIsKnownOnItsOtherInterface(t *testing.T) {
	n := startNetwork(t, acmeRule)
	const id = "11111111-2222-3333-4444-555555555555"
	n.install(events.Hardware{MAC: firstMAC, Vendor: "Acme", UUID: id, Serial: "Default string"})
	n.wantDisk(events.Hardware{MAC: secondMAC, Vendor: "Acme", UUID: id})
	n.wantListed(secondMAC, "seen : it has the address, UUID or serial number")
	// A request is for one address, since two machines may share a UUID.
	call(n, api.ReinstallMachine, api.Reinstall{MAC: firstMAC})
	n.wantDisk(events.Hardware{MAC: secondMAC, Vendor: "Acme", UUID: id})
	call(n, api.ReinstallMachine, api.Reinstall{MAC: secondMAC})
	n.install(events.Hardware{MAC: secondMAC, Vendor: "Acme", UUID: id})
	n.install(events.Hardware{MAC: "52:54:00:00:00:03", Vendor: "Acme", UUID: strings.ReplaceAll(id, "1", "6"), Serial: "Default string"})
}

func TestAMachineWithNoIDOfItsOwnIsInstalledOnlyByItsAddress(t *testing.T) {
	n := startNetwork(t, acmeRule+"  - {match: {mac: '"+firstMAC+"'}, installer: debian, name: db01, role: db}")
	machine := events.Hardware{MAC: firstMAC, Vendor: "Acme", UUID: "03000200-0400-0500-0006-000700080009", Serial: "Default string"}
	n.install(machine)
	n.wantListed(firstMAC, "installing db01:")
	// Its firmware goes on to the next interface.
	machine.MAC = secondMAC
	n.wantDisk(machine)
	n.wantListed(secondMAC, "seen : no rule of the policy has its MAC address")
}

func TestARequestToReinstallDoesNotFollowAnAdapterIntoAnotherMachine(t *testing.T) {
	n := startNetwork(t, acmeRule)
	machine := events.Hardware{MAC: firstMAC, Vendor: "Acme", Serial: "A1"}
	other := events.Hardware{MAC: firstMAC, Vendor: "Acme", Serial: "B2"}
	n.install(machine)
	request := api.Reinstall{MAC: firstMAC}
	call(n, api.ReinstallMachine, request)
	n.wantDisk(other)
	n.wantListed(firstMAC, `due web-525400000001: other hardware has booted with its address, with the serial number "B2"`)

	// Asking again is for that hardware alone, and only until the request is taken back.
	call(n, api.ReinstallMachine, request)
	n.wantInstaller(other)
	n.wantDisk(events.Hardware{MAC: firstMAC, Vendor: "Acme", Serial: "C3"})
	call(n, api.ReinstallMachine, api.Reinstall{MAC: firstMAC, Cancel: true})
	call(n, api.ReinstallMachine, request)
	n.wantInstaller(machine)
	n.wantDisk(other)
	call(n, api.ReinstallMachine, request)
	n.install(other)
}

func TestTakingARuleBackWithholdsTheAnswers(t *testing.T) {
	n := startNetwork(t, dbRule)
	answersURL, _ := n.wantInstaller(events.Hardware{MAC: firstMAC, Serial: "A1"})
	for _, rules := range []string{"  []", strings.Replace(dbRule, "A1", "A2", 1), strings.Replace(dbRule, "role: db", "role: web", 1)} {
		n.setRules(rules)
		n.wantStatus(http.StatusNotFound, http.MethodGet, answersURL)
	}
	n.setRules(acmeRule + dbRule)
	n.wantStatus(http.StatusOK, http.MethodGet, answersURL)
}

func TestANodeFromBeforeNetbootIsKept(t *testing.T) {
	n := startNetwork(t, dbRule)
	machine := events.Hardware{MAC: firstMAC, Serial: "A1"}
	n.Enrol("db01.example.com")
	n.wantDisk(machine)
	call(n, api.PurgeCertificate, api.NodeName{Node: "db01.example.com"})
	n.wantDisk(machine)
	n.wantListed(firstMAC, "kept db01.example.com:")
	call(n, api.ReinstallMachine, api.Reinstall{MAC: firstMAC})
	bustest.Check(t, n.enrol("db01.example.com", n.install(machine)))
}

func TestNewHardwareTakesOverANameOnlyByRequest(t *testing.T) {
	n := startNetwork(t, dbRule)
	old := events.Hardware{MAC: firstMAC, Serial: "A1"}
	replacement := events.Hardware{MAC: secondMAC, Serial: "B2"}
	bustest.Check(t, n.enrol("db01.example.com", n.install(old)))
	n.setRules(strings.Replace(dbRule, "A1", "B2", 1))
	n.wantDisk(replacement)
	call(n, api.ReinstallMachine, api.Reinstall{MAC: secondMAC})
	bustest.Check(t, n.enrol("db01.example.com", n.install(replacement)))
	n.wantListed(secondMAC, "enrolled db01.example.com:")
	n.wantListed(firstMAC, "revoked db01.example.com:")
	n.wantDisk(old)
}

func TestReinstallingTakesNoOtherNodesName(t *testing.T) {
	n := startNetwork(t, acmeRule)
	machine := events.Hardware{MAC: firstMAC, Serial: "A1", Vendor: "Acme"}
	n.install(machine)
	n.Enrol("db01.example.com")
	n.setRules(dbRule)
	call(n, api.ReinstallMachine, api.Reinstall{MAC: firstMAC})
	n.wantDisk(machine)
	n.wantListed(firstMAC, "due web-525400000001: the name db01.example.com is taken")
}

func TestInDoubtAMachineBootsFromItsDisk(t *testing.T) {
	n := startNetwork(t, dbRule)
	machine := events.Hardware{MAC: firstMAC, Serial: "A1"}
	answersURL, _ := n.wantInstaller(machine)
	n.setRules("  - nonsense")
	n.wantStatus(http.StatusServiceUnavailable, http.MethodGet, answersURL)
	n.wantDisk(machine)
	if err := n.service.Healthy(n.Ctx); err == nil || !strings.Contains(err.Error(), "policy.yaml:9") {
		t.Errorf("with a wrong policy, its health is %v", err)
	}
	n.setRules(dbRule)
	n.wantInstaller(machine)

	conn := n.Connect(api.RoleService, "vandal")
	js, err := jetstream.New(conn)
	bustest.Check(t, err)
	records, err := js.KeyValue(n.Ctx, "BUNRAKU_MACHINES")
	bustest.Check(t, err)
	_, err = records.PutString(n.Ctx, "netboot.525400000009", "damaged")
	bustest.Check(t, err)
	n.wantDisk(machine)
	n.wantStatus(http.StatusNotFound, http.MethodGet, answersURL)
	bustest.Check(t, records.Delete(n.Ctx, "netboot.525400000009"))
	n.wantInstaller(machine)

	bustest.Check(t, store.MarkRestored(n.Ctx, conn))
	n.wantDisk(machine)
	n.wantListed(firstMAC, "seen : the stores were restored")

	n.StopCA()
	n.wantDisk(machine)
}

func TestWhatAMachineSaysStaysText(t *testing.T) {
	n := startNetwork(t, acmeRule)
	machine := events.Hardware{MAC: firstMAC, Vendor: "Acme", Serial: "x\nshell\t\x1b[2J\xff${ip}<b>" + strings.Repeat("y", 2000)}
	answersURL, script := n.wantInstaller(machine)
	if _, got := n.request(http.MethodGet, n.bootURL(machine), "a;b$c"); got != diskScript {
		t.Errorf("under a host's name with syntax in it, the script is:\n%s", got)
	}
	for _, query := range []string{"&uuid=%0ashell", "&serial=odd", "&mac=1"} {
		if _, got := n.request(http.MethodGet, strings.Replace(n.bootURL(machine), "?", "?"+query+"&", 1), ""); got != diskScript {
			t.Errorf("with %s, the script is:\n%s", query, got)
		}
	}
	if served := script + n.wantStatus(http.StatusOK, http.MethodGet, answersURL); strings.Contains(served, "shell") || strings.Contains(served, "yyy") {
		t.Errorf("the serial number was served:\n%s", served)
	}
	serial := n.wantListed(firstMAC, "installing").Hardware.Serial
	if !strings.HasPrefix(serial, "x�shell��[2J�${ip}<b>y") || len(serial) > maxText+len("…") {
		t.Errorf("the serial number is recorded as %q", serial)
	}
}

func TestAnonymousClientsMakeFewRecords(t *testing.T) {
	n := startNetwork(t, acmeRule, func(cfg *ca.Config) { cfg.MaxUnknownMachines = 2 })
	for i := range 5 {
		n.wantDisk(events.Hardware{MAC: fmt.Sprintf("52:54:00:00:01:%02x", i)})
	}
	// Unknown machines do not crowd out those that are due.
	n.install(events.Hardware{MAC: firstMAC, Vendor: "Acme", Serial: "A1"})
	n.install(events.Hardware{MAC: secondMAC, Vendor: "Acme", Serial: "B2"})
	third := events.Hardware{MAC: "52:54:00:00:00:03", Vendor: "Acme", Serial: "C3"}
	n.wantDisk(third)
	var states []api.MachineState
	for _, m := range call(n, api.ListMachines, rpc.Empty{}) {
		states = append(states, m.State)
	}
	if !slices.Equal(states, []api.MachineState{"seen", "seen", "installing", "installing"}) {
		t.Errorf("the machines are %v", states)
	}
	call(n, api.ForgetMachine, firstMAC)
	n.install(third)
}
