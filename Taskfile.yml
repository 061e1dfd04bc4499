version: "3"

env:
  CGO_ENABLED: "0"

tasks:
  default:
    desc: List the tasks
    cmd: task --list
    silent: true

  build:
    desc: Build the static binary, bin/bunraku
    cmd: go build -trimpath -o bin/bunraku ./cmd/bunraku

  release:
    desc: Build binaries, debs, rpms, the MSI and checksums into dist/; see packaging/release for what may follow --
    cmd: packaging/release {{.CLI_ARGS}}

  test:
    desc: Run the tests
    cmd: go test ./...

  race:
    desc: Run the tests under the race detector, which needs a C compiler
    cmd: CGO_ENABLED=1 go test -race ./...

  lint:
    desc: Check formatting, types for every platform, and the linter's rules
    cmd: .ci/lint

  docs:
    desc: Generate the references of commands, settings, types and functions, and the schemas of events
    cmd: UPDATE_DOCS=1 go test -count=1 -run 'TestThe.*UpToDate' ./cli ./pkg/lang ./pkg/providers ./events

  bench:
    desc: Measure the figures of docs/reference/performance.md beside their peers; see test/scale/bench for what may follow --
    cmd: test/scale/bench {{.CLI_ARGS}}

  conformance:
    desc: Compare catalogs and applies with Puppet's; it needs root and test/conformance/install-peers
    deps: [build]
    cmds:
      - test/conformance/check-compile --bin bin/bunraku test/conformance/lang test/conformance/forge test/field/lang
      - test/conformance/check-apply --bin bin/bunraku -j 2 test/conformance/apply test/field/apply

  faults:
    desc: Put a cluster through every fault of docs/internals/faults.md; FAULTS_SEED chooses the order and the victims
    cmd: FAULTS_SEED=${FAULTS_SEED:-1} go test -count=1 -v -timeout 30m -run '^TestFaults$' ./test/e2e

  machines:
    desc: Boot QEMU by netboot, and create a machine in libvirt; it needs root and test/packaging/install-machine-tools --qemu
    cmd: go test -tags qemu -count=1 -v -timeout 30m -run 'QEMU|Libvirt' ./test/packaging

  ci:
    desc: Run all that CI runs; it needs root on Debian, and installs packages
    cmd: .ci/run
