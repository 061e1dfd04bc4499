package eval

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// checkedText checks a heredoc in the syntax that it names, if that is one of the four that Puppet knows.
func (s *scope) checkedText(node *syntax.CheckedText) (value.Value, error) {
	text, err := s.evaluate(node.Text)
	if err != nil {
		return nil, err
	}
	source := &diag.Source{Name: "heredoc", Text: text.String()}
	// In "schema+json", the last part is the most general one.
	lastPart := node.Syntax[strings.LastIndex(node.Syntax, "+")+1:]
	switch lastPart {
	case "json":
		_, err = value.ParseJSON([]byte(source.Text))
	case "base64":
		digits := strings.Join(strings.Fields(source.Text), "")
		_, err = base64.StdEncoding.DecodeString(digits)
	case "pp":
		_, err = syntax.Parse(source, s.loader.Options())
	case "epp":
		_, err = syntax.ParseTemplate(source, s.loader.Options())
	}
	if err != nil {
		return nil, fmt.Errorf("this heredoc is not valid %s: %s", node.Syntax, diag.Split(err)[0].Error())
	}
	return text, nil
}
