version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoinits
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    # Imports run one way; docs/architecture.md draws the layers. Tests may wire any parts together.
    depguard:
      rules:
        no-bus-under-pkg:
          files: ["**/pkg/**"]
          deny:
            - { pkg: github.com/nats-io, desc: nothing under pkg/ knows the bus }
            - { pkg: github.com/bunraku-project/bunraku/events, desc: nothing under pkg/ knows the bus }
            - { pkg: github.com/bunraku-project/bunraku/internal/bus, desc: nothing under pkg/ knows the bus }
            - { pkg: github.com/bunraku-project/bunraku/internal/runevents, desc: nothing under pkg/ knows the bus }
        services-meet-on-the-bus:
          files: ["**/pkg/**", "**/events/**", "${base-path}/internal/**", "!**/fleettest/**", "!$test"]
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: only cmd/ wires services }
        value:
          files: ["**/pkg/value/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/value
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: value is a leaf }
        catalog:
          files: ["**/pkg/catalog/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: catalog builds on value alone }
        resource:
          files: ["**/pkg/resource/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: resource builds on value and catalog alone }
        lang:
          files: ["**/pkg/lang/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/lang
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: its siblings are handed in }
        providers:
          files: ["**/pkg/providers/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/providers
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: its siblings are handed in }
        apply:
          files: ["**/pkg/apply/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/apply
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: its siblings are handed in }
        facts:
          files: ["**/pkg/facts/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/facts
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: its siblings are handed in }
        ruby:
          files: ["**/pkg/ruby/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/ruby
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: its siblings are handed in }
        agent:
          files: ["**/services/agent/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/agent
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        bucket:
          files: ["**/services/bucket/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/bucket
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        compiler:
          files: ["**/services/compiler/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/compiler
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        console:
          files: ["**/services/console/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/console
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        dispatcher:
          files: ["**/services/dispatcher/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/dispatcher
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        reporter:
          files: ["**/services/reporter/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/reporter
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
