version: "2"

run:
  tests: true
  build-tags: [qemu]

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
    gocritic:
      # This finds an `if` that begins with an unrelated call.
      enabled-checks: [initClause]
    # Imports run down the layers of docs/internals/architecture.md. Tests may wire any parts together.
    depguard:
      rules:
        program:
          files: ["${base-path}/cmd/**", "${base-path}/cli/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/bunraku-project/bunraku/internal/testkit, desc: it is for tests }
            - { pkg: github.com/bunraku-project/bunraku/pkg/testkit, desc: it is for tests }
        services:
          files: ["${base-path}/services/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/bunraku-project/bunraku/cmd, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/cli, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/testkit, desc: it is for tests }
            - { pkg: github.com/bunraku-project/bunraku/pkg/testkit, desc: it is for tests }
        fleet:
          files: ["${base-path}/internal/api/**", "${base-path}/internal/bus/**", "${base-path}/internal/fleet/**", "${base-path}/internal/identity/**", "${base-path}/internal/runsetup/**", "${base-path}/internal/terminal/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/bunraku-project/bunraku/cmd, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/cli, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/services, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/testkit, desc: it is for tests }
            - { pkg: github.com/bunraku-project/bunraku/pkg/testkit, desc: it is for tests }
        contract:
          files: ["${base-path}/events/**", "${base-path}/internal/client/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/bunraku-project/bunraku/cmd, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/cli, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/services, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/api, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/bus, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/fleet, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/identity, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/runsetup, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/terminal, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/testkit, desc: it is for tests }
            - { pkg: github.com/bunraku-project/bunraku/pkg/testkit, desc: it is for tests }
        engines:
          files: ["${base-path}/pkg/lang/**", "${base-path}/pkg/providers/**", "${base-path}/pkg/apply/**", "${base-path}/pkg/facts/**", "${base-path}/pkg/ruby/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/bunraku-project/bunraku/cmd, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/cli, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/services, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/api, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/bus, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/fleet, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/identity, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/runsetup, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/terminal, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/events, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/client, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/testkit, desc: it is for tests }
            - { pkg: github.com/bunraku-project/bunraku/pkg/testkit, desc: it is for tests }
            - { pkg: github.com/nats-io, desc: the bus ends above this layer }
        support:
          files: ["${base-path}/internal/ruby/**", "${base-path}/internal/node/**", "${base-path}/internal/eyaml/**", "${base-path}/internal/sys/**", "${base-path}/pkg/support/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/bunraku-project/bunraku/cmd, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/cli, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/services, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/api, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/bus, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/fleet, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/identity, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/runsetup, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/terminal, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/events, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/client, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/lang, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/providers, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/apply, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/facts, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/ruby, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/testkit, desc: it is for tests }
            - { pkg: github.com/bunraku-project/bunraku/pkg/testkit, desc: it is for tests }
            - { pkg: github.com/nats-io, desc: the bus ends above this layer }
        model:
          files: ["${base-path}/pkg/value/**", "${base-path}/pkg/catalog/**", "${base-path}/pkg/resource/**", "${base-path}/pkg/diag/**", "${base-path}/internal/model/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/bunraku-project/bunraku/cmd, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/cli, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/services, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/api, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/bus, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/fleet, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/identity, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/runsetup, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/terminal, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/events, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/client, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/lang, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/providers, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/apply, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/facts, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/ruby, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/ruby, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/node, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/eyaml, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/sys, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/support, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/testkit, desc: it is for tests }
            - { pkg: github.com/bunraku-project/bunraku/pkg/testkit, desc: it is for tests }
            - { pkg: github.com/nats-io, desc: the bus ends above this layer }
        text:
          files: ["${base-path}/internal/text/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/bunraku-project/bunraku/cmd, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/cli, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/services, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/api, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/bus, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/fleet, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/identity, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/runsetup, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/terminal, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/events, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/client, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/lang, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/providers, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/apply, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/facts, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/ruby, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/ruby, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/node, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/eyaml, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/sys, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/support, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/value, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/catalog, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/resource, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/pkg/diag, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/model, desc: it is in a higher layer }
            - { pkg: github.com/bunraku-project/bunraku/internal/testkit, desc: it is for tests }
            - { pkg: github.com/bunraku-project/bunraku/pkg/testkit, desc: it is for tests }
            - { pkg: github.com/nats-io, desc: the bus ends above this layer }
        engine-lang:
          files: ["${base-path}/pkg/lang/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/lang
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/diag
            - github.com/bunraku-project/bunraku/pkg/support
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: an engine is handed the other engines }
        engine-providers:
          files: ["${base-path}/pkg/providers/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/providers
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/diag
            - github.com/bunraku-project/bunraku/pkg/support
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: an engine is handed the other engines }
        engine-apply:
          files: ["${base-path}/pkg/apply/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/apply
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/diag
            - github.com/bunraku-project/bunraku/pkg/support
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: an engine is handed the other engines }
        engine-facts:
          files: ["${base-path}/pkg/facts/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/facts
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/diag
            - github.com/bunraku-project/bunraku/pkg/support
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: an engine is handed the other engines }
        engine-ruby:
          files: ["${base-path}/pkg/ruby/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/pkg/ruby
            - github.com/bunraku-project/bunraku/pkg/value
            - github.com/bunraku-project/bunraku/pkg/catalog
            - github.com/bunraku-project/bunraku/pkg/resource
            - github.com/bunraku-project/bunraku/pkg/diag
            - github.com/bunraku-project/bunraku/pkg/support
          deny:
            - { pkg: github.com/bunraku-project/bunraku/pkg, desc: an engine is handed the other engines }
        service-agent:
          files: ["${base-path}/services/agent/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/agent
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        service-bucket:
          files: ["${base-path}/services/bucket/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/bucket
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        service-ca:
          files: ["${base-path}/services/ca/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/ca
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        service-compiler:
          files: ["${base-path}/services/compiler/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/compiler
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        service-console:
          files: ["${base-path}/services/console/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/console
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        service-dispatcher:
          files: ["${base-path}/services/dispatcher/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/dispatcher
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        service-gateway:
          files: ["${base-path}/services/gateway/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/gateway
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        service-netboot:
          files: ["${base-path}/services/netboot/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/netboot
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        service-puppetdb:
          files: ["${base-path}/services/puppetdb/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/puppetdb
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        service-reporter:
          files: ["${base-path}/services/reporter/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/bunraku-project/bunraku/services/reporter
          deny:
            - { pkg: github.com/bunraku-project/bunraku/services, desc: services meet on the bus }
        # A package that no rule above covers can import nothing, so it cannot go unnoticed.
        no-layer:
          list-mode: strict
          files:
            - $all
            - "!${base-path}/cmd/**"
            - "!${base-path}/cli/**"
            - "!${base-path}/internal/api/**"
            - "!${base-path}/internal/bus/**"
            - "!${base-path}/internal/fleet/**"
            - "!${base-path}/internal/identity/**"
            - "!${base-path}/internal/runsetup/**"
            - "!${base-path}/internal/terminal/**"
            - "!${base-path}/events/**"
            - "!${base-path}/internal/client/**"
            - "!${base-path}/pkg/lang/**"
            - "!${base-path}/pkg/providers/**"
            - "!${base-path}/pkg/apply/**"
            - "!${base-path}/pkg/facts/**"
            - "!${base-path}/pkg/ruby/**"
            - "!${base-path}/internal/ruby/**"
            - "!${base-path}/internal/node/**"
            - "!${base-path}/internal/eyaml/**"
            - "!${base-path}/internal/sys/**"
            - "!${base-path}/pkg/support/**"
            - "!${base-path}/pkg/value/**"
            - "!${base-path}/pkg/catalog/**"
            - "!${base-path}/pkg/resource/**"
            - "!${base-path}/pkg/diag/**"
            - "!${base-path}/internal/model/**"
            - "!${base-path}/internal/text/**"
            - "!${base-path}/services/agent/**"
            - "!${base-path}/services/bucket/**"
            - "!${base-path}/services/ca/**"
            - "!${base-path}/services/compiler/**"
            - "!${base-path}/services/console/**"
            - "!${base-path}/services/dispatcher/**"
            - "!${base-path}/services/gateway/**"
            - "!${base-path}/services/netboot/**"
            - "!${base-path}/services/puppetdb/**"
            - "!${base-path}/services/reporter/**"
            - "!${base-path}/internal/testkit/**"
            - "!${base-path}/pkg/testkit/**"
            - "!${base-path}/test/**"
            - "!${base-path}/tools/**"
            - "!${base-path}/examples/**"
          allow: [nothing.invalid]
          deny:
            - { pkg: $gostd, desc: give this package a layer in .golangci.yml }
