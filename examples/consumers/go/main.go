// This program prints a line for every report, and misses none while it is stopped.
//
//	go run ./examples/consumers/go CREDENTIALS.pem
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/bunraku-project/bunraku/events"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the PEM file of credentials with the role watch")
	}
	if err := consume(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func consume(credentials string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	conn, err := events.Connect(credentials)
	if err != nil {
		return err
	}
	defer conn.Close()
	printReport := func(_ context.Context, report events.Report) error {
		_, err := fmt.Println(report.Node, report.RunID, report.Status, len(report.Resources))
		return err
	}
	client := events.NewClient(conn)
	return client.ConsumeReports(ctx, events.Consumer{Name: "example-go"}, printReport)
}
