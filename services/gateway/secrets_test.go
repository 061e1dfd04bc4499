package gateway

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/sys/memo"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestWhatWasDecryptedIsMaskedInAStockAgentsReport(t *testing.T) {
	served, _ := (&catalog.Catalog{Decrypted: []string{"hunter2"}, Resources: []*catalog.Resource{
		{Ref: catalog.NewRef("file", "/pw"), Parameters: value.NewHash(1).Put("content", value.String("pw=hunter2"))},
	}}).MarshalJSON()
	s := &Service{decrypted: memo.NewCache[string, *catalog.Catalog](10)}
	if err := s.noteDecrypted("web", served); err != nil {
		t.Fatal(err)
	}
	report := &apply.Report{
		Logs: []apply.LogEntry{{Message: "printed hunter2"}},
		Resources: []*apply.Status{
			{Type: "File", Title: "/pw", Events: []apply.Event{{Property: "content", Diff: "-pw=hunter1\n+pw=hunter2"}}},
			{Type: "File", Title: "/motd", Events: []apply.Event{{Property: "content", Diff: "+hello"}}},
		},
	}
	s.maskDecrypted("web", report)
	text, _ := json.Marshal(report)
	if got := string(text); strings.Contains(got, "hunter") || !strings.Contains(got, "+hello") || !strings.Contains(got, "printed [redacted]") {
		t.Errorf("the report is %s", got)
	}
}
