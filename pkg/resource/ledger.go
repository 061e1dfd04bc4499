package resource

import "context"

// Ledger is where a provider tells the run about the files that it manages, so that a later run can tell a hand edit from the content that
// was last written. Its paths have no links in them.
type Ledger interface {
	// Claim is called from Read, for each file that the resource may write.
	Claim(ctx context.Context, claim Claim)
	// SHA256 returns the checksum of a regular file in hexadecimal, without reading it again if the run has it.
	SHA256(ctx context.Context, path string) (string, error)
	// Replacing is called just before a finished temporary file, whose checksum is given, is renamed to path. If it returns an
	// error, the provider must not rename the file. Otherwise the provider calls done afterwards, with whether the rename
	// succeeded.
	Replacing(path, temporary, sha256 string) (done func(replaced bool), err error)
	// Removing is called just before path, with all below it, is removed or ceases to be a
	// regular file. If it returns an error, the provider must not go on.
	Removing(path string) error
	// Delegate calls write, which changes claimed files by other means, as through a program.
	Delegate(write func() error) error
}

// Claim says that a resource manages the content of a file, or a part of it.
type Claim struct {
	Path   string
	Extent Extent
	// Secret keeps the content out of diffs. It is secret anyway if the resource has a sensitive value.
	Secret bool
	// Right is set if the file is known to hold exactly the content that the resource wants.
	Right bool
}

// Extent is how much of a file a resource manages.
type Extent int

// The extents of a claim.
const (
	// WholeFile is all of the content.
	WholeFile Extent = iota
	// PartOfFile is an entry, a line or a setting.
	PartOfFile
	// NoFile means that the resource wants no regular file at the path: it wants nothing, a link or a directory.
	NoFile
)
