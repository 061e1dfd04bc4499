package api

import (
	"encoding/json"
	"io/fs"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Sources holds module files by their paths. Its JSON keeps every byte of a name or a link's target that is not UTF-8.
type Sources map[string]Source

// ownServerKey is the entry that stands for a server. No file has such a path, since paths are cleaned.
func ownServerKey(server string) string { return "//" + server }

// MarkOwn notes that a server, which the catalog names as in puppet://HOST/, is the one that made these sources.
// The note is an entry of its own, so that it is sent, cached and digested with the files.
func (s Sources) MarkOwn(server string) { s[ownServerKey(server)] = Source{Mode: fs.ModeDir} }

// Serves reports whether the addresses that name a server, or with "" none, are among these sources.
func (s Sources) Serves(server string) bool {
	_, isOwn := s[ownServerKey(server)]
	return server == "" || isOwn
}

// wireSource is a Source in JSON. A source with text that is not UTF-8 is sent as an error, with its real data in Raw.
// An older agent ignores Raw, so it fails that file or folder and purges nothing.
type wireSource struct {
	Source
	Raw *rawSource `json:"raw,omitempty"`
}

// rawSource holds a source's path, link and entries as bytes, and its other fields in Source.
type rawSource struct {
	Source  Source   `json:"source"`
	Path    []byte   `json:"path"`
	Link    []byte   `json:"link,omitempty"`
	Entries [][]byte `json:"entries,omitempty"`
}

func isNotUTF8(text string) bool { return !utf8.ValidString(text) }

// MarshalJSON implements [json.Marshaler].
func (s Sources) MarshalJSON() ([]byte, error) {
	wire := make(map[string]wireSource, len(s))
	for path, source := range s {
		if !isNotUTF8(path) && !isNotUTF8(source.Link) && !slices.ContainsFunc(source.Entries, isNotUTF8) {
			wire[path] = wireSource{Source: source}
			continue
		}
		raw := &rawSource{Source: source, Path: []byte(path), Link: []byte(source.Link)}
		raw.Source.Link = ""
		raw.Source.Entries = nil
		for _, name := range source.Entries {
			raw.Entries = append(raw.Entries, []byte(name))
		}
		if isNotUTF8(path) {
			path = strconv.Quote(path) // No other path starts with a quote.
		}
		forOlderAgents := Source{Error: "it has a name that is not UTF-8, which needs a newer release of Bunraku"}
		wire[path] = wireSource{Source: forOlderAgents, Raw: raw}
	}
	return json.Marshal(wire)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Sources) UnmarshalJSON(data []byte) error {
	var wire map[string]wireSource
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	*s = make(Sources, len(wire))
	for path, sent := range wire {
		source := sent.Source
		if raw := sent.Raw; raw != nil {
			path = string(raw.Path)
			source = raw.Source
			source.Link = string(raw.Link)
			for _, name := range raw.Entries {
				source.Entries = append(source.Entries, string(name))
			}
		}
		(*s)[path] = source
	}
	return nil
}
