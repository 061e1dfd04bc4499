package api

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestSourcesKeepTheirBytesAndFailAnOlderReader(t *testing.T) {
	sent := Sources{
		"d": {Entries: []string{"caf\xe8", "caf\xe9", "link"}}, "d/caf\xe8": {Ticket: "1"}, "d/caf\xe9": {Ticket: "2"},
		"d/link": {Link: "caf\xe9"}, "plain": {Ticket: "3"},
	}
	data, err := json.Marshal(sent)
	if err != nil {
		t.Fatal(err)
	}
	var got Sources
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v", got, err)
	}
	var older map[string]Source
	if err := json.Unmarshal(data, &older); err != nil || older["d"].Error == "" || older["d/link"].Error == "" || older["plain"].Ticket != "3" {
		t.Errorf("an older reader got %+v, %v", older, err)
	}
}
