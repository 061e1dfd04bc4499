package lang

import (
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Settings returns the settings that Puppet code reads as $settings::name, and Ruby as Puppet[name]. It must not be changed.
func (e *Environment) Settings() *value.Hash { return e.settings }

// settingsOf returns the settings that follow from the environment, or from how any compile works. The settings of the process, such as
// vardir, come from [Options.Settings].
func settingsOf(files *environment.Environment) *value.Hash {
	separator := string(filepath.ListSeparator)
	settings := value.NewHash(48).
		Put("environment", value.String(files.Name)).
		Put("modulepath", value.String(strings.Join(files.ModulePath, separator))).
		Put("basemodulepath", value.String(strings.Join(files.BaseModulePath, separator))).
		Put("manifest", value.String(files.Manifest)).
		Put("hiera_config", value.String(files.HieraConfig)).
		Put("strict", value.String(files.Strict)).
		Put("strict_variables", value.Boolean(files.StrictVariables)).
		Put("storeconfigs", value.Boolean(false)).
		// Code reads this to learn whether it may call puppetdb_query.
		Put("storeconfigs_backend", value.String("puppetdb")).
		Put("noop", value.Boolean(false)).
		Put("show_diff", value.Boolean(false)).
		Put("trace", value.Boolean(false)).
		Put("report", value.Boolean(true)).
		Put("node_terminus", value.String("plain")).
		Put("digest_algorithm", value.String("sha256")).
		Put("default_manifest", value.String("./manifests")).
		Put("rich_data", value.Boolean(true)).
		Put("tasks", value.Boolean(false))
	if files.Dir != "" {
		environmentPath := filepath.Dir(files.Dir)
		settings.Put("environmentpath", value.String(environmentPath))
		settings.Put("codedir", value.String(filepath.Dir(environmentPath)))
	}
	return settings
}
