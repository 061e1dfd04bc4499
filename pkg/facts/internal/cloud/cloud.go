// Package cloud reads a cloud's metadata service into facts.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Service is the address of the metadata service on EC2, GCE and Azure alike.
const Service = "http://169.254.169.254"

const (
	// These limits keep a service that is slow, or that answers without end, from holding up the run.
	timeLimit     = 10 * time.Second
	maxReplyBytes = 4 << 20
	maxDepth      = 12
)

type client struct {
	http    http.Client
	service string
	header  http.Header
}

// Read adds the facts of the cloud that the fact "virtual" points to. On other machines it asks nothing.
func Read(ctx context.Context, service string, facts *value.Hash) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	// The service is local to the machine: no proxy stands between, and a redirect would leave it.
	c := &client{service: service, header: http.Header{}, http: http.Client{
		Transport:     &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	defer c.http.CloseIdleConnections()
	var provider string
	var err error
	switch virtual, _ := facts.Lookup("virtual"); virtual.String() {
	case "gce":
		c.header.Set("Metadata-Flavor", "Google")
		provider = "gce"
		err = c.readJSON(ctx, "/computeMetadata/v1/?recursive=true&alt=json", facts, "gce")
	case "hyperv":
		c.header.Set("Metadata", "true")
		provider = "azure"
		err = c.readJSON(ctx, "/metadata/instance?api-version=2020-09-01", facts, "az_metadata")
	case "kvm", "xenu", "xenhvm":
		provider = "aws"
		err = c.readEC2(ctx, facts)
	}
	if provider != "" && err == nil {
		about := value.NewHash(1).Put("provider", value.String(provider))
		facts.Put("cloud", about)
	}
	return err
}

func (c *client) ask(ctx context.Context, method, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.service+path, nil)
	if err != nil {
		return "", err
	}
	request.Header = c.header.Clone()
	response, err := c.http.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s gave %s", path, response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return string(body), err
}

func (c *client) readJSON(ctx context.Context, path string, facts *value.Hash, name string) error {
	body, err := c.ask(ctx, http.MethodGet, path)
	if err != nil {
		return err
	}
	metadata, err := value.ParseJSON([]byte(body))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if name == "gce" {
		reshapeGCE(metadata)
	}
	facts.Put(name, metadata)
	return nil
}

// reshapeGCE makes the changes that Facter makes to GCE's metadata. All else stays as it is, above all the user's own attributes.
func reshapeGCE(metadata value.Value) {
	root, _ := metadata.(*value.Hash)
	instance := hashAt(root, "instance")
	shorten(instance, "image")
	shorten(instance, "machineType")
	shorten(instance, "zone")
	found, _ := instance.Lookup("networkInterfaces")
	if interfaces, _ := found.(value.Array); len(interfaces) > 0 {
		first, _ := interfaces[0].(*value.Hash)
		shorten(first, "network")
	}
	for _, owner := range []*value.Hash{instance, hashAt(root, "project")} {
		attributes := hashAt(owner, "attributes")
		splitLines(attributes, "sshKeys")
		splitLines(attributes, "ssh-keys")
	}
}

// hashAt returns the hash under a key, or nil.
func hashAt(hash *value.Hash, key string) *value.Hash {
	found, _ := hash.Lookup(key)
	inner, _ := found.(*value.Hash)
	return inner
}

// shorten turns a name such as "projects/1/zones/a" into "a".
func shorten(hash *value.Hash, key string) {
	found, _ := hash.Lookup(key)
	if name, isText := found.(value.String); isText {
		start := strings.LastIndex(string(name), "/") + 1
		hash.Put(key, name[start:])
	}
}

// splitLines turns a text into the list of its lines.
func splitLines(hash *value.Hash, key string) {
	found, _ := hash.Lookup(key)
	text, isText := found.(value.String)
	if !isText {
		return
	}
	lines := value.Array{}
	for line := range strings.Lines(strings.TrimSpace(string(text))) {
		lines = append(lines, value.String(strings.TrimSuffix(line, "\n")))
	}
	hash.Put(key, lines)
}

func (c *client) readEC2(ctx context.Context, facts *value.Hash) error {
	c.header.Set("X-aws-ec2-metadata-token-ttl-seconds", "100")
	// Version 1 of EC2's metadata service gives no token, and needs none.
	if token, err := c.ask(ctx, http.MethodPut, "/latest/api/token"); err == nil {
		c.header.Set("X-aws-ec2-metadata-token", token)
	}
	metadata, err := c.readTree(ctx, "/latest/meta-data/", 0)
	if err != nil {
		return err
	}
	facts.Put("ec2_metadata", metadata)
	if userData, err := c.ask(ctx, http.MethodGet, "/latest/user-data/"); err == nil && strings.TrimSpace(userData) != "" {
		facts.Put("ec2_userdata", value.String(strings.TrimSpace(userData)))
	}
	return nil
}

// readTree reads a folder of EC2's metadata and all below it. It never asks for credentials, since facts are stored and shown.
func (c *client) readTree(ctx context.Context, path string, depth int) (*value.Hash, error) {
	listing, err := c.ask(ctx, http.MethodGet, path)
	tree := value.NewHash(0)
	for entry := range strings.FieldsSeq(listing) {
		// Keys are listed as "0=name".
		if index, _, numbered := strings.Cut(entry, "="); numbered {
			entry = index + "/"
		}
		name, isTree := strings.CutSuffix(entry, "/")
		if name == "security-credentials" || depth == maxDepth {
			continue
		}
		if !isTree {
			if text, err := c.ask(ctx, http.MethodGet, path+name); err == nil {
				tree.Put(name, value.String(strings.TrimSpace(text)))
			}
		} else if subtree, err := c.readTree(ctx, path+entry, depth+1); err == nil {
			tree.Put(name, subtree)
		}
	}
	return tree, errors.Join(err, ctx.Err())
}
