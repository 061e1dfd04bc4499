package events

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/bunraku-project/bunraku/internal/testkit/golden"
)

type object = map[string]any

// declaredTypes returns each event type with its comment, from the source.
func declaredTypes(t *testing.T) map[Type]string {
	comments := map[Type]string{}
	files, _ := filepath.Glob("*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, func(node ast.Node) bool {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 || !ast.IsExported(spec.Names[0].Name) {
				return true
			}
			if kind, ok := spec.Type.(*ast.Ident); ok && kind.Name == "Type" {
				value, _ := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
				comments[Type(value)] = plain(strings.Replace(spec.Doc.Text(), spec.Names[0].Name, Type(value).Name(), 1))
			}
			return true
		})
	}
	return comments
}

// plain puts a comment on one line, without the brackets of its links.
func plain(comment string) string {
	return regexp.MustCompile(`\B\[([A-Z][\w.]*)\]`).ReplaceAllString(strings.Join(strings.Fields(comment), " "), "$1")
}

// schemaOf describes a whole event. It allows more fields and new values, as the contract does.
func schemaOf(t *testing.T, reflector *jsonschema.Reflector, typ Type, comment string) object {
	payload, err := Event{Type: typ, Data: []byte("{}")}.Payload()
	if err != nil {
		t.Fatalf("%s has no payload: %v", typ, err)
	}
	data := reflector.ReflectFromType(reflect.TypeOf(payload))
	data.Version = ""
	text := func(description string) object { return object{"type": "string", "description": description} }
	return object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": typ, "description": comment, "type": "object",
		"required": []string{"specversion", "id", "source", "type", "data"},
		"properties": object{
			"specversion":     object{"const": "1.0"},
			"type":            object{"const": typ},
			"datacontenttype": object{"const": "application/json"},
			"id":              text("Unique for its source. An event that is sent again keeps it."),
			"source":          text("The node, service or operator that made the event."),
			"subject":         text("The resource, such as File[/etc/motd]."),
			"time":            object{"type": "string", "format": "date-time"},
			"node":            text("The node that the event is about."),
			"runid":           text("The run that the event belongs to."),
			"jobid":           text("The job that led to the run."),
			"sequence":        object{"type": "string", "pattern": "^[0-9]+$", "description": "The place of an agent's event in its run, from 1."},
			"data":            data,
		},
	}
}

// asyncAPI describes the bus as a program that uses it sees it.
func asyncAPI(comments map[Type]string) object {
	messages, channels, operations := object{}, object{}, object{}
	ref := func(path ...string) object { return object{"$ref": "#/" + strings.Join(path, "/")} }
	channel := func(name, address, description string, types ...Type) {
		carried, parameters := object{}, object{}
		for _, typ := range types {
			carried[typ.Name()] = ref("components", "messages", typ.Name())
		}
		for parameter, meaning := range map[string]string{
			"node": "A node's name, which may hold dots, or FLEET where no node applies.", "name": "The name in the sender's credentials.",
		} {
			if strings.Contains(address, "{"+parameter+"}") {
				parameters[parameter] = object{"description": meaning}
			}
		}
		channels[name] = object{"address": address, "description": description, "messages": carried, "parameters": parameters}
	}
	receive := func(name, address, description string, types ...Type) {
		channel(name, address, description, types...)
		operations["receive."+name] = object{"action": "receive", "channel": ref("channels", name)}
	}
	send := func(name, address, description string, typ Type) {
		channel(name, address, description+" The body may also be the event's bare data.", typ)
		operations["send."+name] = object{"action": "send", "channel": ref("channels", name), "reply": object{"channel": ref("channels", "reply")}}
	}
	var live []Type
	for _, typ := range slices.Sorted(maps.Keys(comments)) {
		messages[typ.Name()] = object{"name": typ, "summary": comments[typ], "payload": object{"$ref": "schemas/" + string(typ) + ".json"}}
		if typ.FromAgent() {
			live = append(live, typ)
		}
		if typ.Recorded() {
			receive(typ.Name(), RecordSubject(typ, "{node}"), "Kept in the stream "+StreamRecord+", and delivered at least once.", typ)
		}
	}
	receive("progress", ProgressSubject("{node}"), "Every event of a run, in order, best effort. Kept for minutes in the stream "+StreamProgress+".", live...)
	send("request", SubjectRequestRun, "Asks for runs, unattributed.", TypeRunRequested)
	send("job.request", RequestRunSubject("{name}"), "Asks for runs.", TypeRunRequested)
	send("job.show", ShowJobSubject("{name}"), "Asks how a job stands.", TypeJobShow)
	send("job.cancel", CancelJobSubject("{name}"), "Keeps any more of a job's nodes from starting.", TypeJobCancel)
	channel("reply", "", "The sender's inbox.", TypeJobAccepted, TypeJobShown, TypeJobRefused)
	channels["reply"].(object)["address"] = nil
	return object{
		"asyncapi": "3.0.0", "defaultContentType": ContentType,
		"info":     object{"title": "Bunraku", "version": "1", "description": "CloudEvents 1.0 in structured JSON, on NATS. Ignore fields and types that you do not know."},
		"channels": channels, "operations": operations, "components": object{"messages": messages},
	}
}

func TestTheSchemasAreUpToDate(t *testing.T) {
	reflector := &jsonschema.Reflector{Anonymous: true, DoNotReference: true, AllowAdditionalProperties: true}
	if err := reflector.AddGoComments(reflect.TypeFor[Event]().PkgPath(), ".", jsonschema.WithFullComment()); err != nil {
		t.Fatal(err)
	}
	for name, comment := range reflector.CommentMap {
		reflector.CommentMap[name] = plain(comment)
	}
	check := func(path string, document object) {
		text, err := json.MarshalIndent(document, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		golden.Check(t, path, string(text)+"\n")
	}
	comments := declaredTypes(t)
	for typ, comment := range comments {
		check("schemas/"+string(typ)+".json", schemaOf(t, reflector, typ, comment))
	}
	check("asyncapi.json", asyncAPI(comments))
	if files, err := os.ReadDir("schemas"); err != nil || len(files) != len(comments) {
		t.Errorf("there are %d schemas for %d types (%v)", len(files), len(comments), err)
	}
}
