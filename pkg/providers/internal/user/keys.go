package user

import (
	"context"
	"path"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/sshauthorizedkey"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// keyPurger is a user whose undeclared SSH keys are removed.
type keyPurger struct {
	*instance
	ref catalog.Ref
	// files are absolute, or start with "~/".
	files []string
}

func readKeyFiles(a *attributes.Reader) []string {
	files := a.Texts("purge_ssh_keys")
	switch strings.Join(files, " ") {
	case "false":
		return nil
	case "true":
		return []string{"~/.ssh/authorized_keys"}
	}
	for i, file := range files {
		if rest, inHome := strings.CutPrefix(file, "%h/"); inHome {
			files[i] = "~/" + rest
		} else if !path.IsAbs(file) && !strings.HasPrefix(file, "~/") {
			a.Refuse("purge_ssh_keys", "true, false, or paths that start with /, ~/ or %h/")
		}
	}
	return files
}

// paths returns the files of keys, by their absolute paths.
func (k *keyPurger) paths(ctx context.Context) (paths []string, err error) {
	entry, err := k.users.Find(ctx, k.name, k.forceLocal)
	if err != nil {
		return nil, err
	}
	home := entry.Field(homeField)
	if homes := k.wanted["home"]; homes != nil {
		home = homes[0]
	}
	for _, file := range k.files {
		if rest, inHome := strings.CutPrefix(file, "~/"); inHome {
			if !path.IsAbs(home) {
				// There is no such user yet.
				continue
			}
			file = path.Join(home, rest)
		}
		paths = append(paths, file)
	}
	return paths, nil
}

// ClaimPurged implements [resource.Purger].
func (k *keyPurger) ClaimPurged(ctx context.Context) error {
	if k.ensure == "absent" {
		return nil
	}
	paths, err := k.paths(ctx)
	for _, file := range paths {
		const isSecret = false
		k.keyFiles.Claim(ctx, file, isSecret)
	}
	return err
}

// Generate implements [resource.Generator].
func (k *keyPurger) Generate(ctx context.Context) (removals []resource.Generated, err error) {
	paths, err := k.paths(ctx)
	if err != nil {
		return nil, err
	}
	for _, file := range paths {
		keys, err := sshauthorizedkey.Unmanaged(file, k.name)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			// The file is written as the user, who must still be there.
			if k.ensure == "absent" {
				key.Parameters.Put("before", value.String(k.ref.String()))
			}
			removals = append(removals, resource.Generated{Resource: key})
		}
	}
	return removals, nil
}
