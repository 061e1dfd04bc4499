package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/client/failover"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

const (
	defaultDataDir = "/var/lib/bunraku/server"
	// adminCredentialsFile is in the server's data folder.
	adminCredentialsFile = "admin.pem"
	// devOperator is everyone's name on the bus of `bunraku dev`.
	devOperator = "dev"
)

// operatorFlags say how a command reaches the bus.
type operatorFlags struct {
	url, credentials string
}

func (f *operatorFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "nats", "", "the bus's `URL` (default $NATS_URL, or else the servers in the credentials)")
	flags.StringVar(&f.credentials, "credentials", "", "the credentials `file` (default $BUNRAKU_CREDENTIALS, bunraku/credentials.pem in your configuration folder, or the server's "+adminCredentialsFile+")")
}

// connect returns a connection, and the name that calls on it must be made under.
func (f *operatorFlags) connect(log zerolog.Logger) (conn *nats.Conn, name string, err error) {
	address := f.url
	if address == "" {
		// NATS_URL may have been left by `bunraku dev`, whose address holds a token. --credentials wins over such an address.
		address = os.Getenv("NATS_URL")
		if f.credentials != "" && hasToken(address) {
			address = ""
		}
	}
	if hasToken(address) {
		conn, err = bus.Connect(address, devOperator, log)
		return conn, devOperator, err
	}
	creds, err := f.load()
	if err != nil {
		return nil, "", err
	}
	address = cmp.Or(address, strings.Join(creds.Servers(), ","))
	if address == "" {
		return nil, "", errors.New("the credentials name no server: give --nats")
	}
	end := creds.Certificate().NotAfter
	if left := time.Until(end); left < 0 {
		return nil, "", fmt.Errorf("the credentials of %s expired on %s; `bunraku ca credentials` makes new ones", creds.Name(), end.Format(time.DateOnly))
	} else if left < pki.Notice && pki.RenewalDue(creds.Certificate()) {
		log.Warn().Msgf("the credentials of %s expire on %s; `bunraku ca credentials` makes new ones", creds.Name(), end.Format(time.DateOnly))
	}
	conn, err = connectThroughFailover(address, creds, log)
	if errors.Is(err, nats.ErrAuthorization) {
		err = fmt.Errorf("%w: the credentials of %s are revoked, another fleet's or past a limit on connections, or the ca is not ready; its log says which", err, creds.Name())
	}
	return conn, creds.Name(), err
}

// connectThroughFailover keeps trying while a cluster's servers answer but admit nobody, as they do for some seconds after one
// of them has been cut off.
func connectThroughFailover(address string, creds *credentials.Credentials, log zerolog.Logger) (conn *nats.Conn, err error) {
	isCluster := strings.Contains(address, ",")
	attempt := func() error {
		conn, err = bus.Connect(address, creds.Name(), log, creds.Options()...)
		isUnanswered := errors.Is(err, bus.ErrUndecided) || errors.Is(err, failover.ErrSilent) || errors.Is(err, io.EOF)
		if isCluster && isUnanswered {
			return err
		}
		return backoff.Permanent(err)
	}
	pause := backoff.NewConstantBackOff(retry.ShortestDelay)
	err = retry.Do(context.Background(), pause, attempt, backoff.WithMaxElapsedTime(retry.Failover))
	return conn, err
}

// hasToken reports whether an address holds a token, as the address of `bunraku dev` does. It accepts a malformed address too, so that the
// error comes from [bus.Connect].
func hasToken(address string) bool { return strings.Contains(address, "@") }

// load reads the credentials from the first place that has them, in the order that the help of --credentials gives.
func (f *operatorFlags) load() (*credentials.Credentials, error) {
	if path := cmp.Or(f.credentials, os.Getenv("BUNRAKU_CREDENTIALS")); path != "" {
		return credentials.Load(path)
	}
	if dir, err := os.UserConfigDir(); err == nil {
		creds, err := credentials.Load(filepath.Join(dir, "bunraku", "credentials.pem"))
		if !errors.Is(err, fs.ErrNotExist) {
			return creds, err
		}
	}
	creds, err := credentials.Load(filepath.Join(defaultDataDir, adminCredentialsFile))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("there is no bus to reach: give --credentials, run this as the server's user, or set NATS_URL to the address that `bunraku dev` prints")
	}
	return creds, err
}

// callOnce connects, makes one call as the operator, and disconnects.
func callOnce[Request, Reply any](cmd *cobra.Command, f *operatorFlags, method rpc.Method[Request, Reply], request Request) (reply Reply, err error) {
	conn, name, err := f.connect(newLog(cmd.ErrOrStderr(), zerolog.WarnLevel))
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	return method.Call(cmd.Context(), rpc.OperatorCaller(conn, name), request)
}
