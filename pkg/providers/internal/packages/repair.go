package packages

// This file repairs a dpkg that was interrupted, as by a power cut. Until then apt-get refuses all work.

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const databaseProperty = "database"

// interruptedDatabase returns a property that is always out of sync, so that dpkg is repaired,
// and that is reported, even if the package itself needs no change.
func interruptedDatabase() resource.Property {
	return resource.Property{
		Name:    databaseProperty,
		Current: value.String("interrupted"),
		Desired: value.String("repaired"),
		Message: "finished the work of an interrupted dpkg",
		Action:  true,
	}
}

// dpkgWasInterrupted reports whether dpkg's journal has entries, though no dpkg is at work on them.
func dpkgWasInterrupted(ctx context.Context) bool {
	dir := cmp.Or(command.Getenv(ctx, "DPKG_ADMINDIR"), "/var/lib/dpkg")
	// If the journal cannot be read, dpkg itself says why when it is run.
	entries, _ := os.ReadDir(filepath.Join(dir, "updates"))
	isNumbered := func(entry os.DirEntry) bool { return strings.Trim(entry.Name(), "0123456789") == "" }
	hasJournal := slices.ContainsFunc(entries, isNumbered)
	return hasJournal && !isLocked(filepath.Join(dir, "lock")) && !isLocked(filepath.Join(dir, "lock-frontend"))
}

func repairDpkg(ctx context.Context, p *instance) error {
	if !dpkgWasInterrupted(ctx) {
		return nil
	}
	p.run.Log.Log(resource.Notice, "dpkg was interrupted, so its work is finished first")
	// The unfinished packages may be others than this one, so their edited files are kept whatever its configfiles says.
	err := noninteractive(p).Run(ctx, "dpkg", "--force-confold", "--configure", "--pending")
	if err == nil || dpkgWasInterrupted(ctx) {
		return err
	}
	p.run.Log.Log(resource.Warning, "dpkg works again, but some package is still unfinished: "+err.Error())
	return nil
}
