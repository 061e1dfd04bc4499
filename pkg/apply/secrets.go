package apply

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/secrets"
	"github.com/bunraku-project/bunraku/pkg/apply/internal/state"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const redacted = secrets.Mark

// runSecrets holds every secret that a run must not show. It is the providers' [resource.Secrets].
type runSecrets struct {
	*secrets.Set
	titles *secrets.Titles
	files  *state.SecretFiles
}

func secretsOf(c *catalog.Catalog) *runSecrets {
	return &runSecrets{Set: secrets.OfCatalog(c), titles: secrets.NewTitles(c), files: &state.SecretFiles{}}
}

// InFile implements [resource.Secrets].
func (s *runSecrets) InFile(path string) bool { return s.files.Has(path) }

// NoteInFile implements [resource.Secrets].
func (s *runSecrets) NoteInFile(path string) { s.files.Add(path) }

// maskStatus hides every secret of the run in a status, including those of other
// resources and those that no Sensitive value marks.
func (s *runSecrets) maskStatus(status *Status) {
	if s.IsEmpty() {
		return
	}
	status.Title = s.titles.Ref(status.Ref()).Title
	holdsSecret := func(tag string) bool { return s.Mask(tag) != tag }
	tags := slices.Clone(s.titles.Tags(status.Tags))
	status.Tags = slices.DeleteFunc(tags, holdsSecret)
	status.Containers = slices.Clone(status.Containers)
	for i, name := range status.Containers {
		status.Containers[i] = s.titles.Name(name)
	}
	status.Skipped = s.Mask(status.Skipped)
	for i := range status.Events {
		event := &status.Events[i]
		for _, text := range []*string{&event.Previous, &event.Desired, &event.Message, &event.Diff} {
			*text = s.Mask(*text)
		}
	}
}

// Mask takes a catalog's secrets out of a report that another program produced for the catalog. [Run] masks its own reports.
func (r *Report) Mask(c *catalog.Catalog) {
	known := secretsOf(c)
	r.Error = known.Mask(r.Error)
	for _, status := range r.Resources {
		known.maskStatus(status)
	}
	for i := range r.Logs {
		entry := &r.Logs[i]
		entry.Resource = known.titles.Name(entry.Resource)
		entry.Message = known.Mask(entry.Message)
	}
}

// holdsSecret reports whether a value is sensitive, or has the text of a secret in it.
func (r *run) holdsSecret(v value.Value) bool { return value.HasSensitive(v) || r.secrets.HeldBy(v) }

func (t *turn) isSecret(p *resource.Property) bool {
	given, _ := t.Parameters.Lookup(p.Name)
	values := value.Array{given, p.Current, p.Desired}
	// An action, such as an exec, has no old value that could be secret, so masking its message is enough.
	return p.Sensitive || value.HasSensitive(values) || !p.Action && t.secrets.HeldBy(values)
}

func (n *node) secrecyKey(p *resource.Property) state.Key {
	return state.Key{Resource: n.name, Name: "secret " + p.Name}
}

// wasSecret reports whether an earlier run set the property to a secret. Its current
// value must then be hidden, even if the new one is not secret.
func (t *turn) wasSecret(p *resource.Property) bool {
	if _, known := t.known.Get(t.secrecyKey(p)); known {
		return true
	}
	return isContent(p) && t.claimsSecretFile()
}

func isContent(p *resource.Property) bool { return p.Name == "content" || p.Name == "checksum_value" }

func (t *turn) claimsSecretFile() bool {
	return t.files != nil && slices.ContainsFunc(t.files.claims, func(c claim) bool { return t.secrets.InFile(c.Path) })
}

// claimsOnlyPublicFiles reports whether anyone on the machine can read the files that the resource manages.
func (t *turn) claimsOnlyPublicFiles() bool {
	if t.files == nil || len(t.files.claims) == 0 {
		return false
	}
	for _, c := range t.files.claims {
		info, err := safefs.Stat(c.Path, safefs.Follow)
		if err != nil || !safefs.IsPublic(c.Path, info) {
			return false
		}
	}
	return true
}

func reveal(v value.Value) value.Value {
	if secret, ok := v.(value.Sensitive); ok {
		return secret.Unwrap()
	}
	return v
}

// redact hides in a text the secrets of n and of the resources that generated it. Providers keep secrets out
// of their own messages, but the errors of programs and libraries may quote them.
func (n *node) redact(text string) string {
	for ; n != nil; n = n.generator {
		text = redact(text, n.Parameters)
	}
	return text
}

// redact hides in a text the sensitive values that holder contains.
func redact(text string, holder value.Value) string {
	if text == "" || !value.HasSensitive(holder) {
		return text
	}
	return secrets.MaskLines(text, secrets.SensitiveTexts(holder)...)
}
