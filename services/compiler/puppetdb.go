package compiler

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/pql"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// queryWorkers and maxAnswer bound the cores and the memory that the query API can take from compiles.
	queryWorkers = 4
	maxAnswer    = 64 << 20
)

// puppetDB answers the calls of puppetdb_query in one compile.
type puppetDB struct {
	source *querySource
	// answers caches each query's rows, so that a query which is repeated within the compile gets the same answer.
	answers map[string]value.Array
	// failure is the first error that came from a store. It fails the compile even if the code has rescued it.
	failure atomic.Pointer[error]
}

func newPuppetDB(c *compilation) *puppetDB {
	return &puppetDB{source: &querySource{service: c.Service, compiling: c}, answers: map[string]value.Array{}}
}

func (db *puppetDB) query(ctx context.Context, written value.Value) (value.Array, error) {
	key := value.Key(written)
	if answer, isKnown := db.answers[key]; isKnown {
		return answer, nil
	}
	answer, err := pql.Run(ctx, db.source, written)
	if err == nil {
		err = db.source.checkStores(ctx)
	}
	if err == nil {
		db.answers[key] = answer
		return answer, nil
	}
	_, isInvalid := errors.AsType[*pql.InvalidError](err)
	_, isUnknownFact := errors.AsType[value.UnknownError](err)
	if !isInvalid && !isUnknownFact {
		db.failure.CompareAndSwap(nil, &err)
	}
	return nil, err
}

// answerQuery handles [api.AnswerQuery].
func (s *Service) answerQuery(ctx context.Context, _ string, request api.Query) (api.QueryAnswer, error) {
	source := &querySource{service: s}
	answer, err := pql.Serve(ctx, source, request, maxAnswer)
	if err == nil {
		err = source.checkStores(ctx)
	}
	invalid, isInvalid := errors.AsType[*pql.InvalidError](err)
	switch {
	case isInvalid:
		return api.QueryAnswer{Invalid: invalid.Reason}, nil
	case isTransient(ctx, err):
		return api.QueryAnswer{}, err
	case err != nil:
		return api.QueryAnswer{}, rpc.Refuse("%v", err)
	}
	return api.QueryAnswer{Rows: value.AppendJSON(nil, answer.Rows), Total: answer.Total}, nil
}
