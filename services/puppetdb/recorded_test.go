//go:build unix

package puppetdb

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// testdata/answers.txt has requests, with their parameters not escaped. Under each is what PuppetDB 7.12.1 replied when
// it held fleet.json: the status, and for a 200 the header X-Records and the body.
func TestRepliesAreThoseOfPuppetDB(t *testing.T) {
	s := startSite(t)
	lines := strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/answers.txt")))), "\n")
	for pair := range slices.Chunk(lines, 2) {
		path, written, _ := strings.Cut(pair[0], "?")
		inURL, inBody := url.Values{}, map[string]string{}
		for parameter := range strings.SplitSeq(written, "&") {
			if name, value, isSet := strings.Cut(parameter, "="); isSet {
				inURL.Set(name, value)
				inBody[name] = value
			}
		}
		isOrdered := strings.Contains(written, "order") || path == "/fact-names"
		want := strings.TrimSpace(pair[1])
		if parts := strings.SplitN(want, " ", 3); len(parts) == 3 {
			want = "200 " + parts[1] + " " + normalize(parts[2], isOrdered)
		}
		for _, got := range []reply{
			must(s.sendAs(s.client, http.MethodGet, queryRoot+path+"?"+inURL.Encode(), "")),
			must(s.sendAs(s.client, http.MethodPost, queryRoot+path, string(must(json.Marshal(inBody))))),
		} {
			text := fmt.Sprint(got.status)
			if got.status == http.StatusOK {
				text = "200 " + cmp.Or(got.records, "-") + " " + normalize(got.body, isOrdered)
			}
			if text != want {
				t.Errorf("%s\n got %s\nwant %s\nbody %.200s", pair[0], text, want, got.body)
				break
			}
		}
	}
}

// normalize returns a reply without what may differ from PuppetDB's: times, hashes, and the order of rows unless one
// was asked for.
func normalize(body string, isOrdered bool) string {
	body = regexp.MustCompile(`"20\d\d-[^"]*"`).ReplaceAllString(body, `"TIME"`)
	body = regexp.MustCompile(`[0-9a-f]{40}`).ReplaceAllString(body, "HASH")
	body = regexp.MustCompile(`((?:hash|report)":"|/reports/)[-0-9]{36}`).ReplaceAllString(body, "${1}HASH")
	var parsed any
	if err := json.Unmarshal([]byte(body), &parsed); err != nil {
		return err.Error()
	}
	if rows, isList := parsed.([]any); isList && !isOrdered {
		sortRows(rows)
	}
	return string(must(json.Marshal(withoutKnownDifferences(parsed))))
}

// withoutKnownDifferences drops what docs/reference/queries.md says differs, and sorts nested rows.
func withoutKnownDifferences(v any) any {
	switch v := v.(type) {
	case []any:
		for _, row := range v {
			withoutKnownDifferences(row)
		}
	case map[string]any:
		for _, key := range []string{"puppet_version", "corrective_change", "logs", "metrics"} {
			if _, isSet := v[key]; isSet {
				v[key] = "NOT COMPARED"
			}
		}
		for _, field := range v {
			withoutKnownDifferences(field)
		}
		if _, isNested := v["href"]; isNested {
			rows, _ := v["data"].([]any)
			sortRows(rows)
			v["data"] = append([]any{}, rows...)
		}
	}
	return v
}

func sortRows(rows []any) {
	text := func(row any) string { return string(must(json.Marshal(withoutKnownDifferences(row)))) }
	slices.SortFunc(rows, func(a, b any) int { return strings.Compare(text(a), text(b)) })
}
