package cli

// serverFlagGroups are the sections of `bunraku server --help`.
func serverFlagGroups() []flagGroup {
	return []flagGroup{
		{"Settings and services", []string{"config", "confdir", "datadir", "only"}},
		{"The bus", []string{"listen", "advertise", "nats", "credentials"}},
		{"Certificates", []string{"autosign", "ca-ttl", "allow-authorization-extensions", "enrol-rate"}},
		{"Code", []string{
			"codedir", "environment", "environmentpath", "basemodulepath", "hiera-config",
			"strict", "strict-variables", "legacy-syntax",
		}},
		{"Classifying nodes", []string{
			"node-terminus", "external-nodes", "trusted-external-command", "classifier-timeout", "allow-agent-environment",
		}},
		{"Compiling", []string{
			"compile-timeout", "compile-workers", "max-environments", "function-data-dir", "former-vardirs", "puppet-vardir",
		}},
		{"Serving files", []string{"fileserverconfig", "fileserver-names"}},
		{"Deploys", []string{"deploy-runs", "deploy-concurrency", "deploy-settle", "deploy-pause"}},
		{"Exported resources", []string{"export-runs", "export-debounce", "export-concurrency", "export-expiry"}},
		{"Reports and alerts", []string{"rules", "max-changes", "record-max-age", "record-max-size", "history-retention"}},
		{"The filebucket", []string{"content-dir", "bucket-max-age", "bucket-max-versions", "bucket-max-size", "module-file-max-age"}},
		{"The web console", []string{"console-listen", "console-cert", "console-key"}},
		{"Stock Puppet agents", []string{"gateway", "gateway-names"}},
		{"PuppetDB's query API", []string{"puppetdb", "puppetdb-names"}},
		{"Installing bare metal", []string{"netboot", "netboot-policy"}},
		{"Logs and metrics", []string{"log-level", "metrics-listen", "metrics-profiles"}},
	}
}
