package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// credentialsFlags holds the arguments and flags of `ca credentials`.
type credentialsFlags struct {
	name, role, path, dataDir string
	servers                   []string
	lifetime                  time.Duration
	force                     bool
}

func newCACredentialsCommand() *cobra.Command {
	var o credentialsFlags
	cmd := &cobra.Command{
		Use:   "credentials NAME --role ROLE",
		Short: "Make credentials for a person, a program or a service",
		Long: `Make credentials for a person, a program or a service. The key is made here, and
never sent. Beside the PEM file goes a JSON file for "nats --context".

  watch     follow events, and list nodes and jobs
  run       also request and cancel runs
  admin     also enrol, revoke and purge, and make credentials
  query     use PuppetDB's query API, and nothing else; in place of the JSON file
            goes NAME-ca.pem, by which a client verifies that server
  service   be one of the server's services, which can read every secret`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.role, "role", "", "the `role` that the credentials have: watch, run, admin, query or service")
	flags.StringVar(&o.path, "out", "", "the `FILE` to write (default NAME.pem)")
	flags.BoolVar(&o.force, "force", false, "replace files that exist")
	flags.Var((*lifetime)(&o.lifetime), "ttl", "how long the credentials last (default 1y, or 5y for a service)")
	flags.StringSliceVar(&o.servers, "server", nil, "the bus's `HOST:PORT` to write into the credentials (default those that the server gives out)")
	flags.StringVar(&o.dataDir, "datadir", "", "sign with the authority in the server's `FOLDER`, and use no bus")
	cobra.CheckErr(cmd.MarkFlagRequired("role"))
	online := asAdmin(cmd, o.overBus).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := o.prepare(args[0]); err != nil {
			return err
		}
		if o.dataDir == "" {
			return online(cmd, args)
		}
		return o.offline(cmd.OutOrStdout())
	}
	return cmd
}

// prepare checks the name and the output files before anything is issued.
func (o *credentialsFlags) prepare(name string) (err error) {
	if err := events.CheckOperator(name); err != nil {
		return err
	}
	o.name = name
	if o.path, err = filepath.Abs(cmp.Or(o.path, name+".pem")); err != nil {
		return err
	}
	companion := o.contextPath()
	if api.Role(o.role) == api.RoleQuery {
		companion = o.serverCAPath()
	}
	for _, path := range []string{o.path, companion} {
		if _, err := os.Lstat(path); err == nil && !o.force {
			return fmt.Errorf("%s exists: give another --out, or --force", path)
		}
	}
	return os.MkdirAll(filepath.Dir(o.path), 0o700)
}

// contextPath is the file for `nats --context`, which goes beside the credentials.
func (o *credentialsFlags) contextPath() string { return strings.TrimSuffix(o.path, ".pem") + ".json" }

func (o *credentialsFlags) serverCAPath() string {
	return strings.TrimSuffix(o.path, ".pem") + "-ca.pem"
}

// offline signs the credentials with the authority in the server's folder.
func (o *credentialsFlags) offline(out io.Writer) error {
	authority, err := pki.Open(caDir(o.dataDir))
	if err != nil {
		return err
	}
	if len(o.servers) == 0 {
		if admin, err := credentials.Load(filepath.Join(o.dataDir, adminCredentialsFile)); err == nil {
			o.servers = admin.Servers()
		}
	}
	creds, err := authority.Credentials(api.Role(o.role), o.name, o.lifetime, o.servers)
	if err != nil {
		return err
	}
	if api.Role(o.role) == api.RoleQuery {
		return o.writeForQueries(out, creds, authority.QueryServerCA().Raw)
	}
	return o.write(out, creds)
}

// overBus makes a key here, and has the running CA sign it.
func (o *credentialsFlags) overBus(ctx context.Context, caller rpc.Caller, out io.Writer, _ []string) error {
	key, err := credentials.NewKey()
	if err != nil {
		return err
	}
	request, err := pki.NewRequest(o.name, key, pki.Attributes{})
	if err != nil {
		return err
	}
	asked := api.CredentialsRequest{Request: request, Role: api.Role(o.role), Lifetime: o.lifetime}
	issued, err := api.IssueCredentials.Call(ctx, caller, asked)
	if err != nil {
		return err
	}
	certificate, err := x509.ParseCertificate(issued.Certificate)
	if err != nil {
		return err
	}
	busCA, err := x509.ParseCertificate(issued.BusCA)
	if err != nil {
		return err
	}
	if len(o.servers) == 0 {
		o.servers = issued.Servers
	}
	creds, err := credentials.New(certificate, key, busCA, o.servers)
	if err != nil {
		return err
	}
	if api.Role(o.role) == api.RoleQuery {
		return o.writeForQueries(out, creds, issued.QueryServerCA)
	}
	return o.write(out, creds)
}

// writeForQueries writes credentials of the role query, and beside them the authority of the API's servers, which is given in DER.
func (o *credentialsFlags) writeForQueries(out io.Writer, creds *credentials.Credentials, serverCA []byte) error {
	authority, err := x509.ParseCertificate(serverCA)
	if err != nil {
		return err
	}
	if err := creds.Save(o.path); err != nil {
		return err
	}
	if err := atomicfile.Write(o.serverCAPath(), credentials.EncodeCertificates(authority), 0o644); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "Wrote credentials of the role query, which expire on %s. Use them with:\n  curl --cert %s --cacert %s https://HOST:PORT/pdb/query/v4/nodes\n",
		creds.Certificate().NotAfter.Format(time.DateOnly), o.path, o.serverCAPath())
	return err
}

// natsContext is a context of the stock nats tool, in that tool's format.
type natsContext struct {
	Description     string `json:"description"`
	URL             string `json:"url,omitempty"`
	Cert            string `json:"cert"`
	Key             string `json:"key"`
	CA              string `json:"ca"`
	TLSFirst        bool   `json:"tls_first"`
	JetStreamPrefix string `json:"jetstream_api_prefix,omitempty"`
}

func (o *credentialsFlags) write(out io.Writer, creds *credentials.Credentials) error {
	stock := natsContext{
		Description: fmt.Sprintf("Bunraku: %s, with the role %s", o.name, o.role),
		URL:         strings.Join(creds.Servers(), ","),
		Cert:        o.path,
		Key:         o.path,
		CA:          o.path,
		TLSFirst:    true,
	}
	if api.Role(o.role) != api.RoleService {
		stock.JetStreamPrefix = events.JetStreamPrefix(o.name)
	}
	var text bytes.Buffer
	if err := printIndented(&text, stock); err != nil {
		return err
	}
	if err := creds.Save(o.path); err != nil {
		return err
	}
	if err := atomicfile.Write(o.contextPath(), text.Bytes(), 0o600); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "Wrote credentials of the role %s, which expire on %s. Use them with:\n  bunraku watch --credentials %s\n  nats --context %s sub '%s'\n",
		o.role, creds.Certificate().NotAfter.Format(time.DateOnly), o.path, o.contextPath(), events.SubjectAllRecords)
	return err
}
