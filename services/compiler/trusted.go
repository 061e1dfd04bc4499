package compiler

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// ServerFacts returns $server_facts, less the environment.
func ServerFacts(ctx context.Context) (*value.Hash, error) {
	own, err := facts.Gather(ctx, facts.Options{})
	if err != nil {
		return nil, fmt.Errorf("gathering the server's facts: %w", err)
	}
	server := value.NewHash(4)
	for _, names := range []struct{ serverFact, fact string }{
		{serverFact: "serverversion", fact: "puppetversion"},
		{serverFact: "servername", fact: "fqdn"},
		{serverFact: "serverip", fact: "ipaddress"},
		{serverFact: "serverip6", fact: "ipaddress6"},
	} {
		if fact, known := own.Lookup(names.fact); known {
			server.Put(names.serverFact, fact)
		}
	}
	return server, nil
}

// certified asks the certificate authority for $trusted['extensions'], and for the environment of the node's token.
func (s *Service) certified(ctx context.Context, node string) (extensions *value.Hash, assigned string, err error) {
	extensions = value.NewHash(0)
	if s.cfg.NoCertificates {
		return extensions, "", nil
	}
	certified, err := api.DescribeCertificate.Call(ctx, s.bus.Caller(), api.NodeName{Node: node})
	if err != nil {
		return nil, "", fmt.Errorf("asking the certificate authority about %s: %w", node, err)
	}
	for _, extension := range certified.Extensions {
		extensions.Put(extension.Name, value.String(extension.Value))
	}
	return extensions, certified.Environment, nil
}

// withTrusted returns facts as they are stored. It adds the fact "trusted", and replaces any fact of that name that the node sent.
func withTrusted(node string, facts, extensions *value.Hash) *value.Hash {
	hostname, domain, qualified := strings.Cut(node, ".")
	trusted := value.NewHash(5).
		Put("authenticated", value.String("remote")).
		Put("certname", value.String(node)).
		Put("extensions", extensions).
		Put("hostname", value.String(hostname)).
		Put("domain", value.Undef{})
	if qualified {
		trusted.Put("domain", value.String(domain))
	}
	return facts.Clone().Put("trusted", trusted)
}

// external returns $trusted['external']: the output of the program, or of each program in the folder.
func (s *Service) external(ctx context.Context, node string) (value.Value, error) {
	path := s.cfg.TrustedExternal
	byProgram := value.NewHash(0)
	if path == "" {
		return byProgram, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return s.runForJSON(ctx, path, node)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		program := filepath.Join(path, entry.Name())
		info, err := os.Stat(program)
		isExecutable := err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
		if !isExecutable {
			continue
		}
		name := strings.TrimSuffix(entry.Name(), filepath.Ext(program))
		if _, taken := byProgram.Lookup(name); taken {
			return nil, fmt.Errorf("two trusted external commands in %s are named %s", path, name)
		}
		data, err := s.runForJSON(ctx, program, node)
		if err != nil {
			return nil, err
		}
		byProgram.Put(name, data)
	}
	return byProgram, nil
}

func (s *Service) runForJSON(ctx context.Context, program, node string) (data value.Value, err error) {
	output, err := s.runProgram(ctx, []string{program}, node)
	if err == nil {
		data, err = value.ParseJSON(output)
	}
	if err != nil {
		return nil, fmt.Errorf("the trusted external command %s failed for %s: %w", filepath.Base(program), node, err)
	}
	return data, nil
}
