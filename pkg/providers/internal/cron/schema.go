// Package cron is the cron resource type.
package cron

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name:   "cron",
	Doc:    "A job in a crontab.",
	Module: "puppetlabs-cron_core",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "A name for the job, kept in a comment above it."},
		{Name: "ensure", Property: true, Doc: "Whether the job is present or absent."},
		{Name: "command", Property: true, Doc: "The command."},
		{Name: "minute", Property: true, Doc: "The minutes at which it runs."},
		{Name: "hour", Property: true, Doc: "The hours at which it runs."},
		{Name: "monthday", Property: true, Doc: "The days of the month on which it runs."},
		{Name: "month", Property: true, Doc: "The months in which it runs."},
		{Name: "weekday", Property: true, Doc: "The days of the week on which it runs."},
		{Name: "special", Property: true, Doc: "A named time, such as reboot or daily, in place of the five fields."},
		{Name: "environment", Property: true, Doc: "Variables to set above the job, each as NAME=value."},
		{Name: "user", Property: true, Doc: "The user whose job it is."},
		{Name: "target", Property: true, Doc: "The user whose crontab holds it."},
		{Name: "provider", Doc: "The implementation: crontab."},
	},
}
