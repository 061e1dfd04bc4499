package lang

import (
	"context"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/model/secrets"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/exported"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/functions/core"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/hiera"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Export is an exported resource. It embeds a *[catalog.Resource], and its field Node names the node that exports it.
// Compiles share it, and never change it.
type Export = exported.Resource

// ExportSource returns all exports of one type, such as "Ssh_authorized_key", in the order in which they are to be collected. Throughout
// one compile it must return the same resources. The exports of the node that is being compiled are ignored. An error fails the compile.
type ExportSource = exported.Source

// ExportQuery is the query of a <<| |>> collector. It can be stored as JSON. Its method Type names the type that it collects, Matches tests
// another node's export, and String hides parameters' values.
type ExportQuery = exported.Query

// Exchange holds the resources that one compile exports, and its queries for other nodes' exports.
type Exchange struct {
	// Exports are in the order of declaration, with their secrets.
	Exports []*catalog.Resource
	Queries []ExportQuery
	// Decrypted are the plaintexts, from eyaml or unwrap, that the exports hold.
	Decrypted []string
}

// CompileWithExports is [Environment.Compile] with a store of exports, like Puppet with storeconfigs. Storing the node's exports is up to
// the caller. A compile that fails still returns the queries that it had evaluated so far.
func (e *Environment) CompileWithExports(ctx context.Context, node Node, source ExportSource) (*catalog.Catalog, Exchange, error) {
	decrypted := newPlaintexts(node.Decrypted)
	ctx = hiera.OnDecrypt(ctx, decrypted.add)
	// Unwrapped text is recorded too. The catalog may hold it without any Sensitive value, and the node could not
	// otherwise tell that it is a secret.
	ctx = core.OnUnwrap(ctx, decrypted.add)
	node.Log = decrypted.masking(node.Log)
	subject := e.evalNode(node)
	subject.Collected = decrypted.addExport
	subject.Exports = source
	if source != nil {
		subject.Settings = subject.Settings.Clone().Put("storeconfigs", value.Boolean(true))
	}
	result, err := e.program.Compile(ctx, subject)
	if err != nil {
		return nil, Exchange{Queries: result.Queries}, diag.Mask(err, decrypted.set.Mask)
	}
	result.Catalog.Decrypted = secrets.Held(decrypted.all, result.Catalog.Resources...)
	result.Catalog.UUID = uuid.NewString()
	result.Catalog.Version, err = e.files.CatalogVersion(ctx)
	if err != nil {
		return nil, Exchange{}, err
	}
	exchange := Exchange{Exports: result.Exports, Queries: result.Queries, Decrypted: secrets.Held(decrypted.all, result.Exports...)}
	return result.Catalog, exchange, nil
}
