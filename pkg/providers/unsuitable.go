package providers

import (
	"context"
	"fmt"
	"runtime"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// notOnWindows makes each resource of a type fail on Windows when it is applied, so that the rest of the catalog is still applied.
func notOnWindows(newProvider func(*resource.Host) resource.Provider) func(*resource.Host) resource.Provider {
	if runtime.GOOS != "windows" {
		return newProvider
	}
	return func(*resource.Host) resource.Provider {
		return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) { return unsuitable{typeName: r.Type}, nil })
	}
}

type unsuitable struct {
	inert.Instance
	typeName string
}

func (u unsuitable) Read(context.Context) ([]resource.Property, error) {
	return nil, fmt.Errorf("the type %s is not implemented on Windows", strings.ToLower(u.typeName))
}
