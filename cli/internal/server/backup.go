package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/cli/internal/serverbackup"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/services/ca"
)

// unfinishedMark is in the data folder from the start of a restore to its end.
const unfinishedMark = "restore-unfinished"

var errInUse = errors.New("is in use by another `bunraku server`")

func (c Config) places() serverbackup.Places {
	return serverbackup.Places{CA: c.CA.Dir, History: c.Reporter.HistoryFile, Content: c.Bucket.Dir, FunctionData: c.FunctionData}
}

// checkRestored fails if a restore into the data folder was interrupted, so that half an installation is not taken for a whole
// one.
func (c Config) checkRestored() error {
	if _, err := os.Stat(filepath.Join(c.DataDir, unfinishedMark)); err == nil {
		return fmt.Errorf("a restore into %s has not finished: empty the folder, and restore again", c.DataDir)
	}
	return nil
}

// Backup writes an installation to a file, whether or not its server is running. A running server with its own bus is reached
// at the address in the credentials at adminFile.
func Backup(ctx context.Context, cfg Config, adminFile, path string) (serverbackup.Manifest, error) {
	s := &Server{cfg: cfg}
	defer s.Stop()
	conn, err := s.openForBackup(ctx, adminFile)
	if err != nil {
		return serverbackup.Manifest{}, err
	}
	defer conn.Close()
	return serverbackup.Write(ctx, path, conn, cfg.places())
}

// openForBackup connects to the installation's bus. If the server has its own bus and is not running, that bus is started first.
func (s *Server) openForBackup(ctx context.Context, adminFile string) (_ *nats.Conn, err error) {
	if _, err := os.Stat(s.cfg.CA.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no CA in %s: take the backup on a machine that has it", s.cfg.CA.Dir)
	}
	if s.authority, err = pki.Open(s.cfg.CA.Dir); err != nil {
		return nil, err
	}
	if err := s.cfg.checkRestored(); err != nil {
		return nil, err
	}
	if len(s.cfg.Servers) == 0 {
		if _, err := os.Stat(filepath.Join(s.cfg.DataDir, "bus")); err != nil {
			return nil, fmt.Errorf("%s holds no bus: give the address of the fleet's with --nats", s.cfg.DataDir)
		}
		if err = s.openWithoutServices(ctx); errors.Is(err, errInUse) {
			var admin *credentials.Credentials
			if admin, err = credentials.Load(adminFile); err == nil {
				s.cfg.Servers = admin.Servers()
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return s.Connect(ctx, api.RoleService, "backup")
}

// openWithoutServices makes the bus usable without starting the services. Unless another bus is configured, it starts the server's own on
// loopback.
func (s *Server) openWithoutServices(ctx context.Context) error {
	open := s.openIdentity
	if len(s.cfg.Servers) == 0 {
		s.cfg.Listen = "127.0.0.1:0"
		s.cfg.Only = nil
		open = s.openOwnBus
	}
	if err := open(); err != nil {
		return err
	}
	admitter, err := ca.AdmitServices(ctx, ca.Config{Dir: s.cfg.CA.Dir, Servers: s.cfg.Servers, Log: s.log("ca")})
	if err == nil {
		s.stops = append(s.stops, admitter.Stop)
	}
	return err
}

// Restore makes an installation from a backup, in folders and on a bus that are empty.
func Restore(ctx context.Context, cfg Config, path string) (serverbackup.Manifest, error) {
	for _, dir := range []string{cfg.DataDir, cfg.Bucket.Dir, cfg.FunctionData} {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return serverbackup.Manifest{}, err
		}
		for _, entry := range entries {
			if entry.Name() != "lost+found" {
				return serverbackup.Manifest{}, fmt.Errorf("%s is not empty, and a restore replaces nothing", dir)
			}
		}
	}
	backup, err := serverbackup.Open(ctx, path)
	if err != nil {
		return serverbackup.Manifest{}, err
	}
	defer backup.Close()
	if backup.HasContent() && cfg.Bucket.Dir == "" {
		return serverbackup.Manifest{}, errors.New("the backup holds large files: give --content-dir")
	}
	if backup.HasFunctionData() && cfg.FunctionData == "" {
		return serverbackup.Manifest{}, errors.New("the backup holds functions' data: give --function-data-dir")
	}
	s := &Server{cfg: cfg}
	return backup.Manifest, s.restore(ctx, backup)
}

func (s *Server) restore(ctx context.Context, backup *serverbackup.Archive) error {
	defer s.Stop()
	mark := filepath.Join(s.cfg.DataDir, unfinishedMark)
	mkdirErr := os.MkdirAll(s.cfg.DataDir, 0o700)
	markErr := atomicfile.Write(mark, nil, 0o600)
	if err := errors.Join(mkdirErr, markErr); err != nil {
		return err
	}
	if err := backup.RestoreFiles(ctx, s.cfg.places()); err != nil {
		return err
	}
	if err := s.openWithoutServices(ctx); err != nil {
		return err
	}
	conn, err := s.Connect(ctx, api.RoleService, "restore")
	if err != nil {
		return err
	}
	err = backup.RestoreStreams(ctx, conn)
	if err == nil {
		err = store.MarkRestored(ctx, conn)
	}
	conn.Close()
	s.Stop()
	if err != nil {
		return err
	}
	removeErr := os.Remove(mark)
	syncErr := atomicfile.SyncDir(s.cfg.DataDir)
	return errors.Join(removeErr, syncErr)
}
