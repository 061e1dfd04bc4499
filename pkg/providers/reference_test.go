package providers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/golden"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

func TestTheReferenceIsUpToDate(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Resource types\n\nThis page is generated from the code by `task docs`. [Providers](providers.md) says how the types are applied.\n\n" +
		"A *namevar* identifies a resource and defaults to its title. A *property* is read from the machine and compared.\n" +
		"Every type also takes the metaparameters `" + strings.Join(resource.Metaparameters(), "`, `") + "`.\n")
	for _, schema := range providers.Schemas() {
		fmt.Fprintf(&page, "\n## %s\n\n%s", schema.Name, schema.Doc)
		if schema.ModuleOptional {
			fmt.Fprintf(&page, " It stands in for the module %s, and works without it.", schema.Module)
		} else if schema.Module != "" && !strings.HasSuffix(schema.Module, "_core") {
			fmt.Fprintf(&page, " It needs the module %s.", schema.Module)
		}
		page.WriteString("\n\n| Attribute | Role | Meaning |\n|---|---|---|\n")
		for _, attribute := range schema.Attributes {
			role := map[bool]string{true: "property"}[attribute.Property] + map[bool]string{true: "namevar"}[attribute.Namevar]
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", attribute.Name, role, strings.ReplaceAll(attribute.Doc, "|", `\|`))
		}
	}
	golden.Check(t, "../../docs/reference/types.md", page.String())
}

// `bunraku describe` and the reference both show these texts.
func TestEveryTypeAndAttributeIsDescribed(t *testing.T) {
	for _, schema := range providers.Schemas() {
		if schema.Doc == "" {
			t.Errorf("the type %s has no Doc", schema.Name)
		}
		for _, attribute := range schema.Attributes {
			if attribute.Doc == "" {
				t.Errorf("%s of the type %s has no Doc", attribute.Name, schema.Name)
			}
		}
	}
}
