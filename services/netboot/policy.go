package netboot

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"
	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/fleet/hardware"
	"github.com/bunraku-project/bunraku/internal/fleet/yamlfile"
)

// macPlaceholder, in a rule's name, stands for the machine's address without its colons.
const macPlaceholder = "{mac}"

// policy is a valid policy file.
type policy struct {
	installers map[string]installer
	rules      []rule
	// text is the file's content, and installersNode is the part of it that installers came from, if there is one.
	text           []byte
	installersNode *yaml.Node
}

// rule is one entry under "machines".
type rule struct {
	// match has the fields that a machine must have. Empty fields match anything.
	match events.Hardware
	api.Assignment
}

// id is a digest of the rule. It is part of the URL of the installer's answers, so that URL stops working once the rule has
// been changed or removed.
func (r rule) id() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", r.match, r.Assignment))
	return hex.EncodeToString(digest[:6])
}

func (r rule) matches(described events.Hardware) bool {
	// A machine with no UUID or serial number matches only by its MAC address. Otherwise, once installed, it would be taken for
	// a new one when it boots from another interface, and be wiped again.
	if r.match.MAC == "" && !hardware.HasID(described) {
		return false
	}
	fits := func(wanted, given string) bool { return wanted == "" || strings.EqualFold(wanted, given) }
	return fits(r.match.MAC, described.MAC) && fits(r.match.UUID, described.UUID) && fits(r.match.Serial, described.Serial) &&
		fits(r.match.Vendor, described.Vendor) && fits(r.match.Product, described.Product)
}

// assign returns the assignment from the first rule that matches a machine, and that rule's ID. Both are zero if none matches.
func (p policy) assign(described events.Hardware) (assigned api.Assignment, ruleID string) {
	for _, r := range p.rules {
		if r.matches(described) {
			assigned = r.Assignment
			macDigits := strings.ReplaceAll(described.MAC, ":", "")
			assigned.Name = strings.ReplaceAll(r.Name, macPlaceholder, macDigits)
			return assigned, r.id()
		}
	}
	return api.Assignment{}, ""
}

// IsPolicy reports whether a YAML file is meant as a policy, by the keys at its top.
func IsPolicy(path string) bool {
	text, err := os.ReadFile(path)
	if err != nil {
		return false
	}
	p := yamlfile.Parser{Path: path}
	top := p.Document(text, "a policy", "")
	if top == nil {
		return false
	}
	parts := p.Fields(top, "a policy", nil)
	return parts["installers"] != nil || parts["machines"] != nil
}

// CheckPolicy returns the mistakes in a policy file, each with its line.
func CheckPolicy(path string) error {
	file := policyFile{path: path}
	_, err := file.read()
	return err
}

// policyFile reads a policy anew for each use. It is safe for concurrent use.
type policyFile struct {
	path string
	// last is the last valid policy, or nil. Without it, a policy with a rule for each machine would be parsed for each machine.
	last atomic.Pointer[policy]
}

// read reads the policy, and the files of its installers. With no path, it returns a policy that matches nothing.
func (f *policyFile) read() (policy, error) {
	if f.path == "" {
		return policy{}, nil
	}
	text, err := os.ReadFile(f.path)
	if err != nil {
		return policy{}, err
	}
	p := &parser{Parser: yamlfile.Parser{Path: f.path}, lineOfName: map[string]int{}, lineOfMatch: map[events.Hardware]int{}}
	var current policy
	if last := f.last.Load(); last != nil && bytes.Equal(last.text, text) {
		current = *last
		// The files that the installers name may have changed.
		current.installers = p.installers(current.installersNode)
	} else {
		current = p.policy(text)
	}
	if err := p.Err(); err != nil {
		return policy{}, err
	}
	f.last.Store(&current)
	return current, nil
}

func (p *parser) policy(text []byte) policy {
	top := p.Document(text, "a policy", "to install nothing, write 'machines: []'")
	if top == nil {
		return policy{}
	}
	parts := p.Fields(top, "a policy", []string{"version", "installers", "machines"})
	if version := parts["version"]; version != nil && version.Value != "1" {
		p.Fail(version, "this version of Bunraku reads only version 1 of the policy file")
		return policy{}
	}
	result := policy{text: text, installersNode: parts["installers"]}
	result.installers = p.installers(result.installersNode)
	if list := parts["machines"]; list != nil && list.Kind != yaml.SequenceNode {
		p.Fail(list, "machines must be a list, in which each rule starts with '- match:'; for none, write []")
	} else if list != nil {
		for _, item := range list.Content {
			result.rules = append(result.rules, p.rule(yamlfile.Resolve(item)))
		}
	}
	return result
}

// installers reads the mapping of installers, which may be nil.
func (p *parser) installers(n *yaml.Node) map[string]installer {
	installers := map[string]installer{}
	if n != nil {
		nodes := p.Fields(n, "installers", nil)
		p.installerNames = slices.Sorted(maps.Keys(nodes))
		for _, name := range p.installerNames {
			installers[name] = p.installer(name, nodes[name])
		}
	}
	return installers
}

// parser reads a policy file and collects its mistakes. The maps hold the line of each rule so far, to find duplicates.
type parser struct {
	yamlfile.Parser
	installerNames []string
	lineOfName     map[string]int
	lineOfMatch    map[events.Hardware]int
}

// mapping reads a mapping whose keys are fixed. It reports false if the node is not a mapping, or lacks a required key.
func (p *parser) mapping(n *yaml.Node, what string, required, optional []string) (values map[string]*yaml.Node, isComplete bool) {
	before := p.Mistakes()
	values = p.Fields(n, what, slices.Concat(required, optional))
	// A key that is misspelled is also missing, which need not be said again.
	if p.Mistakes() > before {
		return values, false
	}
	for _, key := range required {
		if values[key] == nil {
			p.Fail(n, "%s needs '%s'", what, key)
		}
	}
	return values, p.Mistakes() == before
}

// text reads a single value, which is empty if the node is nil or wrong. check may be nil.
func (p *parser) text(n *yaml.Node, check func(string) error) string {
	if n == nil {
		return ""
	}
	text := strings.TrimSpace(n.Value)
	if n.Kind != yaml.ScalarNode || n.Tag == "!!null" || text == "" {
		p.Fail(n, "expected a single text; put one that starts with { or [ in quotes")
		return ""
	}
	if check == nil {
		return text
	}
	if err := check(text); err != nil {
		p.Fail(n, "%w", err)
		return ""
	}
	return text
}

func (p *parser) rule(n *yaml.Node) (r rule) {
	required := []string{"match", "installer", "name", "role"}
	optional := []string{"environment"}
	values, isComplete := p.mapping(n, "a rule", required, optional)
	if !isComplete {
		return r
	}
	before := p.Mistakes()
	r.match = p.match(values["match"])
	r.Installer = p.text(values["installer"], nil)
	r.Name = p.text(values["name"], checkName)
	r.Role = p.text(values["role"], nil)
	r.Environment = p.text(values["environment"], bus.CheckEnvironment)
	if r.Installer != "" && !slices.Contains(p.installerNames, r.Installer) {
		p.Fail(values["installer"], "%.60q is not among the file's installers%s", r.Installer, yamlfile.Hint(r.Installer, p.installerNames))
	}
	if p.Mistakes() > before {
		return r
	}
	matchesOne := r.match.MAC != "" || r.match.UUID != "" || r.match.Serial != ""
	isFixedName := !strings.Contains(r.Name, macPlaceholder)
	switch {
	case isFixedName && !matchesOne:
		p.Fail(values["name"], "this rule may match many machines, so its name needs %s; or match by mac, uuid or serial", macPlaceholder)
	case isFixedName && p.lineOfName[r.Name] > 0:
		p.Fail(values["name"], "the rule on line %d already gives the name %s", p.lineOfName[r.Name], r.Name)
	case p.lineOfMatch[r.match] > 0:
		p.Fail(values["match"], "the rule on line %d already matches the same machines", p.lineOfMatch[r.match])
	}
	p.lineOfName[r.Name] = n.Line
	p.lineOfMatch[r.match] = n.Line
	return r
}

func checkName(name string) error {
	const anyMAC = "525400123456"
	return events.CheckNode(strings.ReplaceAll(name, macPlaceholder, anyMAC))
}

func (p *parser) match(n *yaml.Node) (wanted events.Hardware) {
	optional := []string{"mac", "uuid", "serial", "vendor", "product"}
	values, isComplete := p.mapping(n, "a match", nil, optional)
	if isComplete && len(values) == 0 {
		p.Fail(n, "an empty match would wipe every machine; give a mac, uuid, serial, vendor or product")
	}
	p.text(values["mac"], func(text string) (err error) {
		wanted.MAC, err = hardware.ParseMAC(text)
		return err
	})
	p.text(values["uuid"], func(text string) error {
		id, err := uuid.Parse(text)
		wanted.UUID = id.String()
		return err
	})
	wanted.Serial = p.text(values["serial"], nil)
	wanted.Vendor = p.text(values["vendor"], nil)
	wanted.Product = p.text(values["product"], nil)
	for _, key := range []string{"uuid", "serial"} {
		if id := values[key]; id != nil && id.Value != "" && hardware.IsPlaceholder(id.Value) {
			p.Fail(id, "many machines have the %s %q, so match by something else", key, id.Value)
		}
	}
	return wanted
}
