package file

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxDiffBytes is the size of the largest file whose changes are shown.
const maxDiffBytes = 1 << 20

func entryOpener(entry *safefs.Entry) opener {
	return func(context.Context) (io.ReadCloser, error) { return entry.Open() }
}

func (f *instance) hasContent() bool { return f.content != nil || f.sources != nil }

// isSecret reports whether the wanted content is sensitive, has the text of a secret in it, or comes from a secret file.
func (f *instance) isSecret() bool {
	if f.plan.origin != nil && f.plan.origin.isSecretFile {
		return true
	}
	return f.secret || f.content != nil && f.Secrets != nil && f.Secrets.QuotedIn(*f.content)
}

// openWanted opens the content that the file should have. It is empty if neither content nor source is given.
func (f *instance) openWanted(ctx context.Context) (io.ReadCloser, error) {
	switch {
	case f.content != nil:
		return io.NopCloser(strings.NewReader(*f.content)), nil
	case f.sources == nil:
		return io.NopCloser(strings.NewReader("")), nil
	}
	if err := f.findOrigin(ctx); err != nil {
		return nil, err
	}
	return f.opener(f.plan.origin.source)(ctx)
}

// planChecksum chooses how to compare the content, and notes the digest if the digest is known without reading anything.
func (f *instance) planChecksum() {
	p := &f.plan
	p.checksum = f.checksum
	p.digest = f.checksumValue
	if p.checksum == "etag" {
		p.checksum = "md5"
		if p.digest == "" && p.origin != nil && p.origin.web != nil {
			// Without an ETag that is a digest, the source is compared as it is by default.
			p.digest = p.origin.digests["etag"]
			p.checksum = cmp.Or(etagChecksum(p.digest), "sha256")
		}
	}
	if p.digest != "" || p.origin == nil {
		return
	}
	p.digest = p.origin.digests[p.checksum]
	if p.digest != "" {
		return
	}
	byTime := p.checksum == "mtime" || p.checksum == "ctime"
	for _, checksum := range announcedChecksums {
		if digest := p.origin.digests[checksum]; digest != "" && (!byTime || p.origin.Modified.IsZero()) {
			p.checksum = checksum
			p.digest = digest
			return
		}
	}
	switch {
	case byTime && p.origin.Modified.IsZero():
		p.checksum = "sha256"
	case !byTime && p.origin.web != nil && !p.origin.Modified.IsZero():
		// Comparing by time saves a download on every run.
		p.checksum = "mtime"
	}
}

// appendContent adds the property content, or checksum_value, if the content is managed or audited.
func (f *instance) appendContent(
	ctx context.Context, properties []resource.Property, entry *safefs.Entry, found safefs.Info,
) ([]resource.Property, error) {
	ensure := f.plan.ensure
	wantsFile := ensure == safefs.File || ensure == present
	mayWrite := f.replace || found.Kind == absent
	managed := f.hasContent() && wantsFile && mayWrite
	if managed && ensure == present && found.Kind != safefs.File && found.Kind != absent {
		f.Log.Log(resource.Warning, "it is a "+string(found.Kind)+", so ensure => present leaves its content unmanaged")
		managed = false
	}
	if !managed && !f.audits("content") {
		return properties, nil
	}
	f.planChecksum()
	p := resource.Property{Name: "content", Current: resource.Absent, Sensitive: f.isSecret()}
	if f.checksumValue != "" && f.sources != nil {
		p.Name = "checksum_value"
	}
	if f.showDiff {
		p.Diff = f.diff
		mode := f.modeFor(safefs.File, found)
		const othersMayRead = 0o004
		p.PrivateDiff = mode != safefs.Keep && mode&othersMayRead == 0
	}
	var err error
	if _, isDigest := newDigester(f.plan.checksum); isDigest {
		err = f.compareDigests(ctx, &p, entry, found, managed)
	} else {
		f.compareTimes(&p, found, managed)
	}
	return append(properties, p), err
}

func (f *instance) checksumText(sum string) value.Value {
	return value.String("{" + f.plan.checksum + "}" + sum)
}

// compareDigests gives p the digest of the existing file and, if the content is managed, the digest of the wanted content.
func (f *instance) compareDigests(
	ctx context.Context, p *resource.Property, entry *safefs.Entry, found safefs.Info, managed bool,
) (err error) {
	if found.Kind == safefs.File {
		current, err := f.currentDigest(ctx, entry)
		if err != nil {
			return err
		}
		p.Current = f.checksumText(current)
	}
	// A download is not made twice for a file that has to be created anyway.
	isOnWeb := f.plan.origin != nil && f.plan.origin.web != nil
	needsDownload := isOnWeb && f.plan.digest == ""
	if !managed || needsDownload && found.Kind != safefs.File {
		return nil
	}
	if f.plan.digest == "" {
		f.plan.digest, err = f.digest(ctx, f.plan.checksum, f.openWanted)
	}
	p.Desired = f.checksumText(f.plan.digest)
	return err
}

// currentDigest returns the digest of the file that is there. It asks the ledger if it can, since the ledger has
// usually read the file already.
func (f *instance) currentDigest(ctx context.Context, entry *safefs.Entry) (string, error) {
	if f.Ledger != nil && f.plan.checksum == "sha256" {
		return f.Ledger.SHA256(ctx, entry.Path())
	}
	return f.digest(ctx, f.plan.checksum, entryOpener(entry))
}

// claim tells the ledger about the path, if the resource manages the file's content or wants no file there.
func (f *instance) claim(ctx context.Context, entry *safefs.Entry, found safefs.Info, properties []resource.Property) {
	if f.Ledger == nil || !f.replace {
		return
	}
	claim := resource.Claim{Secret: f.isSecret() || !f.showDiff}
	wanted := f.plan.ensure
	isOtherKind := found.Kind != safefs.File && found.Kind != absent
	switch {
	case wanted == absent || wanted == safefs.Link || wanted == safefs.Directory:
		claim.Extent = resource.NoFile
		claim.Right = wanted == found.Kind
	case !f.hasContent() || wanted == "" || wanted == present && isOtherKind:
		return
	case !strings.HasSuffix(f.plan.checksum, "lite"):
		// A lite checksum covers only the start of a file, so it cannot show that the whole is right.
		claim.Right = slices.ContainsFunc(properties, func(p resource.Property) bool {
			return p.Name != "ensure" && p.InSync == nil && p.Current == p.Desired
		})
	}
	if entry != nil {
		claim.Path = entry.Path()
	} else {
		claim.Path = safefs.Resolve(f.path, safefs.NoFollow)
	}
	f.Ledger.Claim(ctx, claim)
}

// compareTimes compares by time: the file is in sync unless its source is newer.
func (f *instance) compareTimes(p *resource.Property, found safefs.Info, managed bool) {
	text := func(instant time.Time) value.Value { return f.checksumText(instant.UTC().Format(time.RFC3339Nano)) }
	current := found.Modified
	if f.plan.checksum == "ctime" {
		current = found.Changed
	}
	if found.Kind == safefs.File && f.plan.checksum != "none" {
		p.Current = text(current)
	}
	if managed {
		p.Desired = text(f.plan.origin.Modified)
		p.InSync = func(_, _ value.Value) bool { return !current.Before(f.plan.origin.Modified) }
	}
}

func (f *instance) diff(ctx context.Context) (string, error) {
	entry, err := safefs.Locate(f.path, f.plan.following)
	if err != nil {
		return "", err
	}
	defer entry.Close()
	var sides [2]strings.Builder
	for i, open := range []opener{entryOpener(entry), f.openWanted} {
		if err := f.copy(ctx, &sides[i], open, maxDiffBytes+1); err != nil {
			return "", err
		}
		if text := sides[i].String(); len(text) > maxDiffBytes {
			return "The content is too large to show.\n", nil
		} else if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return "The content is not text.\n", nil
		}
	}
	return udiff.Unified(f.path, f.path+" (wanted)", sides[0].String(), sides[1].String()), nil
}
