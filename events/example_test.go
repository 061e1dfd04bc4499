package events_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
)

// This watches for the resources that fail on any node. A real program gets its connection from [events.Connect];
// the example has a bus in its own process, and plays the agent itself.
func ExampleClient_Subscribe() {
	bus, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true})
	check(err)
	bus.Start()
	defer bus.Shutdown()
	conn, err := nats.Connect("", nats.InProcessServer(bus), nats.Timeout(time.Minute))
	check(err)
	defer conn.Close()

	ctx := context.Background()
	failures, err := events.NewClient(conn).Subscribe(ctx, events.Filter{Types: []events.Type{events.TypeResourceFailed}})
	check(err)

	for _, result := range []events.Resource{
		{Type: "Package", Title: "nginx", Outcome: events.OutcomeChanged},
		{Type: "Service", Title: "nginx", Outcome: events.OutcomeFailed, Message: "it did not start"},
	} {
		sent, err := events.New(result.Outcome.EventType(), events.NodeSource("web01"), result)
		check(err)
		msg, err := sent.Message(events.ProgressSubject("web01"))
		check(err)
		check(conn.PublishMsg(msg))
	}

	event, err := failures.Next(ctx)
	check(err)
	var failed events.Resource
	check(event.DataAs(&failed))
	fmt.Printf("%s on %s: %s\n", failed.Ref(), event.Node, failed.Message)
	check(failures.Close())
	// Output: Service[nginx] on web01: it did not start
}

// A program with a NATS subscription of its own decodes each message, and then switches on the payload.
func ExampleDecodeMessage() {
	const body = `{"specversion": "1.0", "id": "1", "source": "/bunraku/service/reporter", "type": "bunraku.alert.raised.v1",
		"datacontenttype": "application/json", "data": {"alert_id": "a", "rule": "run-failed", "message": "Service[nginx] failed"}}`
	event, err := events.DecodeMessage("bunraku.event.alert.raised.web01.example.com", []byte(body))
	check(err)
	payload, err := event.Payload()
	check(err)
	switch alert := payload.(type) {
	case events.Alert:
		fmt.Println(event.Node, "broke", alert.Rule)
	case events.AlertCleared:
		fmt.Println(event.Node, "no longer breaks", alert.Rule)
	}
	// Output: web01.example.com broke run-failed
}

func ExampleReport_TagsOf() {
	report := events.Report{
		TagSets: [][]string{{"file", "base"}},
		Resources: []events.Resource{
			{Type: "File", Title: "/etc/motd", Outcome: events.OutcomeUnchanged, TagSet: 1},
			{Type: "Package", Title: "nginx", Outcome: events.OutcomeChanged, Tags: []string{"package", "web"}},
		},
	}
	for _, resource := range report.Resources {
		fmt.Println(resource.Ref(), report.TagsOf(resource))
	}
	// Output:
	// File[/etc/motd] [file base]
	// Package[nginx] [package web]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
