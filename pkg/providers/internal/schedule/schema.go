// Package schedule is the schedule resource type.
package schedule

import (
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Schema describes the type.
var Schema = &resource.Schema{
	Name: "schedule",
	Doc:  "A limit on when, and how often, the resources that name it are applied.",
	Attributes: []resource.Attribute{
		{Name: "name", Namevar: true, Doc: "The name that a resource gives in its schedule metaparameter."},
		{Name: "range", Doc: "The times of day that are allowed, each as HH:MM:SS - HH:MM:SS."},
		{Name: "weekday", Doc: "The days that are allowed, by name or from 0 for Sunday."},
		{Name: "period", Doc: "How often a resource is applied: hourly, daily, weekly, monthly or never."},
		{Name: "periodmatch", Doc: "Whether a period is a length of time (distance) or a unit of the calendar (number)."},
		{Name: "repeat", Doc: "How many times in each period."},
	},
}
