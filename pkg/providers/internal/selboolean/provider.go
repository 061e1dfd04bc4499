package selboolean

import (
	"context"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// NewProvider returns the provider that works through the programs getsebool and setsebool.
func NewProvider(host *resource.Host) resource.Provider {
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(r.Parameters)
		a.Choice("provider", "getsetsebool")
		b := &boolean{
			run:        tool.Runner{Log: host.Log, MustFinish: true},
			name:       a.Text("name", r.Title),
			persistent: a.Bool("persistent", false),
		}
		switch a.Choice("value", "", "on", "off", "true", "false") {
		case "on", "true":
			b.wanted = "on"
		case "off", "false":
			b.wanted = "off"
		}
		// setsebool would take such a name for an option, or for a name with its value.
		if b.name == "" || b.name[0] == '-' || strings.Contains(b.name, "=") {
			a.Refuse("name", "the name of an SELinux boolean")
		}
		return b, a.Err()
	})
}

type boolean struct {
	run  tool.Runner
	name string
	// wanted is "on", "off", or empty if the value is not managed.
	wanted     string
	persistent bool
}

// Suitable implements [resource.Conditional].
func (*boolean) Suitable(ctx context.Context) error {
	return tool.Require(ctx, "getsebool", "setsebool")
}

// Read implements [resource.Instance].
func (b *boolean) Read(ctx context.Context) ([]resource.Property, error) {
	property := resource.Property{Name: "value", Current: resource.Absent}
	if b.wanted != "" {
		property.Desired = value.String(b.wanted)
	}
	answer, err := b.run.Ask(ctx, "getsebool", b.name)
	if err != nil {
		return nil, err
	}
	if strings.Contains(answer.Stderr, "Error getting active value") {
		// In a noop run, the boolean may come from a policy module that has not been loaded yet.
		return []resource.Property{property}, fmt.Errorf("the SELinux boolean %s %w", b.name, resource.ErrNotThere)
	}
	if err := answer.Err(); err != nil {
		return nil, err
	}
	// The answer is "NAME --> on", and may go on with "pending: off".
	words := strings.Fields(answer.Stdout)
	if len(words) < 3 || words[2] != "on" && words[2] != "off" {
		return nil, fmt.Errorf("getsebool gave the unknown answer %q", answer.Stdout)
	}
	property.Current = value.String(words[2])
	return []resource.Property{property}, nil
}

// Change implements [resource.Instance].
func (b *boolean) Change(ctx context.Context, _ resource.Property) error {
	if b.persistent {
		return b.run.Run(ctx, "setsebool", "-P", b.name, b.wanted)
	}
	return b.run.Run(ctx, "setsebool", b.name, b.wanted)
}
