package pql

import (
	"maps"

	"github.com/bunraku-project/bunraku/internal/api"
)

// entity describes one kind of row.
type entity struct {
	fields map[string]kind
	// costly are the fields that take a further read or much work. They are filled in only where they are needed.
	costly []string
	// order is the order in which the rows are found. A query that asks for no other order can stop once its page is full.
	order api.Ordering
}

// entityNamed describes an entity, or fails if that entity is not implemented.
func entityNamed(name string) (entity, error) {
	e := entity{order: api.Ordering{Field: "certname"}}
	switch name {
	case "nodes":
		e.fields = map[string]kind{
			"certname": text, "deactivated": timestamp, "expired": timestamp,
			"catalog_environment": text, "catalog_timestamp": timestamp, "facts_environment": text, "facts_timestamp": timestamp,
		}
		maps.Copy(e.fields, latestReportFields())
	case "inventory":
		e.fields = map[string]kind{"certname": text, "timestamp": timestamp, "environment": text, "facts": tree, "trusted": tree}
	case "facts":
		e.fields = map[string]kind{"certname": text, "environment": text, "name": text, "value": data}
	case "factsets":
		e.fields = map[string]kind{
			"certname": text, "environment": text, "timestamp": timestamp, "producer_timestamp": timestamp, "producer": notKept,
			"hash": text, "facts": nested,
		}
		e.costly = []string{"hash"}
	case "resources":
		e.fields = map[string]kind{
			"certname": text, "environment": text, "type": text, "title": text, "exported": flag,
			"tags": tagList, "file": text, "line": number, "parameters": tree, "resource": text,
		}
		e.costly = []string{"resource"}
	case "catalogs":
		e.fields = map[string]kind{
			"certname": text, "environment": text, "version": text, "catalog_uuid": text, "producer_timestamp": timestamp,
			"transaction_uuid": notKept, "code_id": notKept, "job_id": notKept, "producer": notKept,
			"hash": text, "resources": nested, "edges": nested,
		}
		e.costly = []string{"hash", "resources", "edges"}
	case "edges":
		e.fields = map[string]kind{
			"certname": text, "relationship": text, "source_type": text, "source_title": text, "target_type": text, "target_title": text,
		}
	case "environments", "fact-names":
		e.fields = map[string]kind{"name": text}
		e.order = api.Ordering{Field: "name"}
	case "reports":
		e.fields = map[string]kind{
			"certname": text, "environment": text, "hash": text, "transaction_uuid": text, "job_id": text, "type": text,
			"status": text, "noop": flag, "noop_pending": flag, "cached_catalog_status": text, "report_format": number,
			"start_time": timestamp, "end_time": timestamp, "producer_timestamp": timestamp, "receive_time": timestamp,
			"corrective_change": notKept, "code_id": notKept, "producer": notKept, "puppet_version": notKept, isLatestField: flag,
			"configuration_version": text, "catalog_uuid": text, "metrics": nested, "logs": nested, "resource_events": nested,
		}
		e.costly = []string{"configuration_version", "catalog_uuid", "metrics", "logs", "resource_events"}
		e.order = api.Ordering{Field: "receive_time", Descending: true}
	case "events":
		e.fields = map[string]kind{
			"certname": text, "environment": text, "report": text, "configuration_version": text, isLatestField: flag,
			"run_start_time": timestamp, "run_end_time": timestamp, "report_receive_time": timestamp, "timestamp": timestamp,
			"resource_type": text, "resource_title": text, "file": text, "line": number, "containment_path": textList, "containing_class": text,
			"status": text, "property": text, "name": text, "old_value": data, "new_value": data, "message": text, "corrective_change": flag,
		}
		e.order = api.Ordering{Field: "report_receive_time", Descending: true}
	default:
		return e, invalid("the entity %.40q is not supported in a query here; the entities are "+
			"catalogs, edges, environments, events, facts, factsets, inventory, nodes, reports and resources", name)
	}
	return e, nil
}

// isLatestField says whether a report is the latest of its node. As in PuppetDB, a whole row does not show it.
const isLatestField = "latest_report?"

// latestReportFields are the fields of a node that come from its latest report.
func latestReportFields() map[string]kind {
	return map[string]kind{
		"report_environment": text, "report_timestamp": timestamp, "cached_catalog_status": text,
		"latest_report_hash": text, "latest_report_status": text, "latest_report_job_id": text,
		"latest_report_noop": flag, "latest_report_noop_pending": flag, "latest_report_corrective_change": notKept,
	}
}

// joinFields returns the fields by which an implicit subquery of one entity is joined to the query of another.
func joinFields(outer, inner string) (outerField, innerField string) {
	switch {
	case outer == "reports" && inner == "events":
		return "hash", "report"
	case outer == "events" && inner == "reports":
		return "report", "hash"
	case outer == "environments":
		return "name", "environment"
	case inner == "environments":
		return "environment", "name"
	default:
		return "certname", "certname"
	}
}
