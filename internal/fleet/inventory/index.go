package inventory

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Index finds the nodes that have some facts or a resource, in a time that does not grow with the fleet.
//
// It is kept in memory, and made from the stores. Each of its three parts is loaded at its first use, and from then on
// follows its store. A search first takes in every write that was stored before it, by whichever instance.
//
// A search never leaves out a node that matches. It may name others, such as one that has been purged or whose row
// cannot be read, so the caller must read each node from the inventory and test it.
type Index struct {
	inventory *Inventory
	seed      maphash.Seed
	facts     *tableIndex[blob.Packed]
	resources *tableIndex[blob.Packed]
	// classes comes from the nodes' short rows, so that the commonest search never waits for all catalogs to be read.
	classes *tableIndex[Node]
}

// Fact is a fact, or a part of one, that a node must have.
//
// Queries and the targets of jobs compare facts in different ways, and the index finds the nodes that either would match. So it ignores
// case, takes a number and its text as the same, takes a key with dots for a path, and lets a list stand for each of its items.
type Fact struct {
	// Path is the fact's name, followed by the keys or positions that lead to the part.
	Path []string
	// Value is nil if the fact may have any value.
	Value value.Value
}

// NewIndex returns an index, which does no work until it is searched. Its background work ends with its owner.
func (inv *Inventory) NewIndex(owner store.Owner) *Index {
	x := &Index{inventory: inv, seed: maphash.MakeSeed()}
	x.facts = newTableIndex(owner, inv.documents, factsPrefix, x.factTerms)
	x.resources = newTableIndex(owner, inv.documents, catalogPrefix, x.resourceTerms)
	x.classes = newTableIndex(owner, inv.nodes, "", x.classTerms)
	return x
}

// NodesWithFacts names the nodes that may have all the given facts, in no fixed order. They include the nodes that could not
// gather one of the facts.
func (x *Index) NodesWithFacts(ctx context.Context, facts []Fact) ([]string, error) {
	var all, unknown []term
	for _, fact := range facts {
		name := x.nameHash(fact.Path[0])
		unknownHash := x.extend(name, markUnknown)
		unknown = append(unknown, term(unknownHash))
		text, isScalar := scalarText(fact.Value)
		if !isScalar {
			all = append(all, term(name))
			continue
		}
		var path uint64
		for _, part := range fact.Path {
			path = x.extendPath(path, part)
		}
		all = append(all, term(x.extend(path, text)))
	}
	return x.facts.find(ctx, all, unknown)
}

// NodesWithClasses names the nodes that may have all the given classes, of which there must be at least one, in no fixed order.
func (x *Index) NodesWithClasses(ctx context.Context, classes []string) ([]string, error) {
	return x.classes.find(ctx, x.termsOfClasses(classes), nil)
}

// NodesWithResource names the nodes whose catalogs may have a resource, in no fixed order. An empty title stands for any.
func (x *Index) NodesWithResource(ctx context.Context, ref catalog.Ref) ([]string, error) {
	// The class main is never in a catalog's list of classes.
	class := strings.ToLower(ref.Title)
	if ref.Type == "Class" && class != "" && class != "main" {
		return x.NodesWithClasses(ctx, []string{class})
	}
	ofType, ofTitle := x.refTerms(ref)
	// A title that is not UTF-8 does not survive JSON unchanged, so the search goes by the type alone.
	if ref.Title == "" || !utf8.ValidString(ref.Title) {
		return x.resources.find(ctx, []term{ofType}, nil)
	}
	return x.resources.find(ctx, []term{ofTitle}, nil)
}

// markUnknown stands in place of the value of a fact that could not be gathered, in whole or in part.
const markUnknown = "?"

// extend returns the hash of a list of texts, given the last text and the hash of the texts before it. The hash of an empty list is 0.
func (x *Index) extend(hash uint64, text string) uint64 {
	type link struct {
		before uint64
		text   string
	}
	return maphash.Comparable(x.seed, link{before: hash, text: text})
}

// nameHash returns the hash that stands for a fact as a whole: the hash of its name, up to any dot.
func (x *Index) nameHash(name string) uint64 {
	first, _, _ := strings.Cut(name, ".")
	return x.extendPath(0, first)
}

// extendPath is extend for a key or a position. A query may write a position in several ways, such as 1 and 01.
func (x *Index) extendPath(hash uint64, key string) uint64 {
	for part := range strings.SplitSeq(key, ".") {
		if part != "" && strings.ContainsRune("+-0", rune(part[0])) {
			if position, err := strconv.Atoi(part); err == nil {
				part = strconv.Itoa(position)
			}
		}
		hash = x.extend(hash, part)
	}
	return hash
}

// scalarText returns a text that is the same for values which may be taken as equal, such as 4, 4.0 and "4".
// isScalar is false for a value that is not indexed.
func scalarText(v value.Value) (text string, isScalar bool) {
	switch v := v.(type) {
	case value.String:
		text = strings.ToLower(string(v))
		// Most strings are plainly not numbers, and a parse that fails is slow.
		if text != "" && strings.ContainsRune("-0123456789", rune(text[0])) {
			if number, err := strconv.ParseFloat(text, 64); err == nil {
				return scalarText(value.Float(number))
			}
		}
		return text, true
	case value.Boolean:
		return v.String(), true
	case value.Integer:
		return scalarText(value.Float(v))
	case value.Float:
		// Minus zero would be written differently.
		if v == 0 {
			return "0", true
		}
		return strconv.FormatFloat(float64(v), 'g', -1, 64), true
	}
	return "", false
}

// factTerms returns a term for the name of each fact, and one for each scalar in it with the path that leads there.
func (x *Index) factTerms(ctx context.Context, row store.Row[blob.Packed]) (terms []term, err error) {
	facts, err := x.inventory.unpackFacts(ctx, row.Key, row.Value)
	if err != nil {
		return nil, err
	}
	for name, v := range facts.All() {
		whole := x.nameHash(name.String())
		terms = append(terms, term(whole))
		if value.CheckKnown(v) != nil {
			terms = append(terms, term(x.extend(whole, markUnknown)))
		}
		terms = x.appendValueTerms(terms, x.extendPath(0, name.String()), v)
	}
	return terms, nil
}

func (x *Index) appendValueTerms(terms []term, path uint64, v value.Value) []term {
	switch v := v.(type) {
	case *value.Hash:
		for key, element := range v.All() {
			terms = x.appendValueTerms(terms, x.extendPath(path, key.String()), element)
		}
	case value.Array:
		for i, element := range v {
			terms = x.appendValueTerms(terms, x.extendPath(path, strconv.Itoa(i)), element)
		}
	}
	return x.appendScalarTerms(terms, path, v)
}

// appendScalarTerms adds the term of a scalar, or that of each scalar in a list as if it stood in the list's place.
func (x *Index) appendScalarTerms(terms []term, path uint64, v value.Value) []term {
	if list, isList := v.(value.Array); isList {
		for _, element := range list {
			terms = x.appendScalarTerms(terms, path, element)
		}
	}
	if text, isScalar := scalarText(v); isScalar {
		terms = append(terms, term(x.extend(path, text)))
	}
	return terms
}

// resourceTerms returns the terms of each resource of a catalog. It does not decode their parameters.
func (x *Index) resourceTerms(ctx context.Context, row store.Row[blob.Packed]) (terms []term, err error) {
	text, err := x.inventory.unpack(ctx, row.Key, row.Value)
	if err != nil {
		return nil, err
	}
	var stored struct {
		Resources []struct{ Type, Title string }
	}
	if err := json.Unmarshal(text, &stored); err != nil {
		return nil, err
	}
	for _, r := range stored.Resources {
		ofType, ofTitle := x.refTerms(catalog.Ref{Type: r.Type, Title: r.Title})
		terms = append(terms, ofType, ofTitle)
	}
	return terms, nil
}

// refTerms returns the term for a resource's type, and the term for its type and title.
func (x *Index) refTerms(ref catalog.Ref) (ofType, ofTitle term) {
	// A catalog's references are spelled in this way once it is read.
	ref = catalog.NewRef(ref.Type, ref.Title)
	hash := x.extend(0, ref.Type)
	return term(hash), term(x.extend(hash, ref.Title))
}

func (x *Index) classTerms(_ context.Context, row store.Row[Node]) ([]term, error) {
	return x.termsOfClasses(row.Value.Classes), nil
}

func (x *Index) termsOfClasses(classes []string) (terms []term) {
	for _, class := range classes {
		hash := x.extend(0, strings.ToLower(class))
		terms = append(terms, term(hash))
	}
	return terms
}
