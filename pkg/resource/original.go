package resource

// Original describes the Ruby of a module that native types replace. Of the types
// that share an Original, either all are used or none is.
type Original struct {
	// Files are the Ruby files and the folders of them that implement the types, below a module's lib folder.
	Files []string
	// Sources are the versions of those files that the native types were checked against.
	Sources []Source
}

// Source is one version of the files of an [Original].
type Source struct {
	// Digest ignores comments and layout. "go run ./tools/moduledigest MODULE" prints it.
	Digest string
	// Releases names the releases that have this source. It is for people, and decides nothing.
	Releases string
	Quirks   Quirks
}

// Quirks is a set of ways in which a source differs from the newest that is known. Each module has its own bits.
type Quirks uint32

// Has reports whether the set holds a quirk.
func (q Quirks) Has(quirk Quirks) bool { return q&quirk != 0 }

// Source returns the known source that has a digest.
func (o *Original) Source(digest string) (Source, bool) {
	for _, source := range o.Sources {
		if source.Digest == digest {
			return source, true
		}
	}
	return Source{}, false
}
