package notify

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// NewProvider returns the provider of messages.
func NewProvider(*resource.Host) resource.Provider {
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(r.Parameters)
		// withpath has no effect, and is read only so that a wrong value is refused.
		a.Bool("withpath", false)
		for _, name := range []string{"message", "name"} {
			if given, found := r.Parameters.Lookup(name); found {
				return message{given}, a.Err()
			}
		}
		return message{value.String(r.Title)}, a.Err()
	})
}

type message struct{ content value.Value }

// Read reports the message as out of sync, so that it is logged on every run.
func (m message) Read(context.Context) ([]resource.Property, error) {
	return []resource.Property{{
		Name: "message", Current: resource.Absent, Desired: m.content, Message: rubytext.ToS(m.content), Action: true,
		InSync: func(_, _ value.Value) bool { return false },
	}}, nil
}

// Change has nothing to do, since the event of the change is the message.
func (message) Change(context.Context, resource.Property) error { return nil }
