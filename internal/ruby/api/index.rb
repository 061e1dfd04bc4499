# frozen_string_literal: true

# The interpreter starts afresh for each compile, so it loads each part of the API only when that is used.
require 'bunraku/bunraku'
require 'bunraku/puppet'

autoload :Facter, 'bunraku/facter'
autoload :Hocon, 'bunraku/hocon'
autoload :PSON, 'bunraku/pson'
autoload :SemanticPuppet, 'bunraku/rich_values'
Bunraku.autoload :Operations, 'bunraku/operations'
Bunraku.autoload :TypeDescription, 'bunraku/type_description'
Bunraku.autoload :MachineType, 'bunraku/machine_resources'
Bunraku.autoload :Lambda, 'bunraku/functions'
Bunraku.autoload :PuppetObject, 'bunraku/rich_values'
Bunraku.autoload :Iterator, 'bunraku/data_types'

{
  'errors' => %i[Error ParseError ParseErrorWithIssue PreformattedError DevError ResourceError ExecutionFailure
                 DataBinding],
  'settings' => %i[Settings Features],
  'http' => %i[HTTP Runtime SSL],
  'util' => %i[Util],
  'file_system' => %i[FileSystem],
  'catalog' => %i[Resource Module Node],
  'functions' => %i[Functions],
  'attributes' => %i[Parameter Property Provider],
  'resource_api' => %i[ResourceApi],
  'resource_types' => %i[Type]
}.each { |file, names| names.each { |name| Puppet.autoload(name, "bunraku/#{file}") } }

Puppet::Parser.autoload :Scope, 'bunraku/scope'
Puppet::Parser.autoload :Functions, 'bunraku/legacy_functions'
Puppet::Parser.autoload :TemplateWrapper, 'bunraku/template'
%i[Resource Compiler Files].each { |name| Puppet::Parser.autoload(name, 'bunraku/catalog') }

Puppet::Pops.autoload :Types, 'bunraku/values'
Puppet::Pops.autoload :Lookup, 'bunraku/lookup'
Puppet::Pops.autoload :Functions, 'bunraku/functions'
%i[Time Serialization].each { |name| Puppet::Pops.autoload(name, 'bunraku/rich_values') }
%i[Evaluator PuppetStack].each { |name| Puppet::Pops.autoload(name, 'bunraku/catalog') }
