package lang

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/eval"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/functions/core"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/functions/scoped"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/hiera"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/plugins"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// library returns the types, functions and hooks that the evaluator needs beside the code. Each family of functions is registered here.
func library(schemas []*resource.Schema, ruby *plugins.Bridge) eval.Library {
	return eval.Library{
		Ruby:            ruby,
		Schemas:         schemas,
		Type:            hiera.Type,
		LookupParameter: hiera.LookupParameter,
		DataOrigin:      hiera.DataOrigin,
		PrepareTemplate: erb.Prepare,
		Functions: slices.Concat(
			core.Functions(),
			scoped.Functions(),
			hiera.Functions(),
			erb.Functions(ruby.Render),
		),
	}
}
