package lang

import (
	"fmt"
	"path/filepath"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
)

// Validate checks the syntax of a .pp, .epp or .erb file, and evaluates nothing. It uses only the options that choose the dialect. The
// error joins all the mistakes that it found.
func Validate(path string, options Options) (warnings []Message, err error) {
	source, err := environment.ReadSource(path)
	if err != nil {
		return nil, err
	}
	dialect := syntax.Options{Legacy: options.LegacySyntax}
	switch filepath.Ext(path) {
	case ".pp":
		program, err := syntax.Parse(source, dialect)
		for _, warning := range program.Warnings {
			warnings = append(warnings, Message{Level: "warning", Text: warning.Message, File: warning.File, Line: warning.Line})
		}
		return warnings, err
	case ".erb":
		unsupported, err := erb.Validate(source)
		for _, warning := range unsupported {
			warnings = append(warnings, Message{Level: "warning", Text: warning.Message, File: warning.File, Line: warning.Line})
		}
		return warnings, err
	case ".epp":
		_, err := syntax.ParseTemplate(source, dialect)
		return nil, err
	}
	return nil, fmt.Errorf("%s: only .pp, .epp and .erb files can be validated", path)
}
