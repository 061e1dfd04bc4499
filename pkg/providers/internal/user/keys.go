package user

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/bunraku-project/bunraku/internal/attributes"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// keyPurger is a user whose undeclared SSH keys are removed.
type keyPurger struct {
	*instance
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

// Generate implements [resource.Generator].
func (k *keyPurger) Generate(context.Context) ([]resource.Generated, error) {
	return nil, errors.New("purge_ssh_keys is not implemented")
}
