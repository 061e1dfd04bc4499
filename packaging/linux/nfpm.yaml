# The deb and the rpm. Paths are in the folder that packaging/release stages.
name: bunraku
version: ${VERSION}
arch: ${ARCH}
platform: linux
section: admin
priority: optional
maintainer: The Bunraku project
license: Apache-2.0
description: |-
  Configuration manager that runs Puppet code
  One static binary holds the agent, the server and the operator's commands.
  Installing it starts nothing.

contents:
  - { src: bunraku, dst: /usr/bin/bunraku, file_info: { mode: 0755 } }
  - { src: bunraku-agent.service, dst: /usr/lib/systemd/system/bunraku-agent.service }
  - { src: bunraku-server.service, dst: /usr/lib/systemd/system/bunraku-server.service }
  - { dst: /etc/bunraku, type: dir, file_info: { mode: 0755 } }
  - { src: completion.bash, dst: /usr/share/bash-completion/completions/bunraku }
  - { src: completion.fish, dst: /usr/share/fish/vendor_completions.d/bunraku.fish }
  - { src: completion.zsh, dst: /usr/share/zsh/vendor-completions/_bunraku, packager: deb }
  - { src: completion.zsh, dst: /usr/share/zsh/site-functions/_bunraku, packager: rpm }
  - { src: LICENSE, dst: /usr/share/doc/bunraku/copyright, packager: deb }
  - { src: LICENSE, dst: /usr/share/licenses/bunraku/LICENSE, packager: rpm }
  - { src: quickstart, dst: /usr/share/bunraku/quickstart, type: tree }

scripts:
  postinstall: postinstall
  preremove: preremove
  postremove: postremove

# Only modules' own types and providers need Ruby and Puppet's library, so neither is installed by default.
overrides:
  deb:
    depends: [passwd]
    suggests: [ruby, "puppet-agent | openvox-agent"]
  rpm:
    depends: [/usr/sbin/useradd]
    suggests: [ruby, puppet, openvox-agent]

rpm:
  buildhost: localhost
