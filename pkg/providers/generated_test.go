//go:build unix

package providers_test

import (
	"context"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// fileMaker generates the file at a path, as a module's type may.
type fileMaker struct {
	inert.Instance
	path string
}

func (m fileMaker) Generate(context.Context) ([]resource.Generated, error) {
	file := &catalog.Resource{Ref: catalog.NewRef("file", m.path), Parameters: value.NewHash(1).Put("content", value.String("kept"))}
	return []resource.Generated{{Resource: file}}, nil
}

func TestTidySparesAFileThatALaterResourceGenerates(t *testing.T) {
	s := applytest.New(t)
	s.Use("notify", func(*resource.Host) resource.Provider {
		return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) { return fileMaker{path: r.Title}, nil })
	})
	s.Put("d/made=kept", "d/stray")
	s.Converge(`tidy { '~/d': recurse => true } notify { '~/d/made': }`, "File[~/d/stray] ensure")
}
