# Compiles nodes with the installed Puppet. The arguments are Puppet's settings. Each line of
# standard input is a node, and is answered by one line: its catalog, or the reason for none.
answers = $stdout.dup
answers.sync = true
$stdout.reopen($stderr)

require 'json'
require 'puppet'

Puppet.initialize_settings(ARGV)
loader = Puppet::Environments::Directories.from_path(Puppet[:environmentpath], Puppet[:basemodulepath].split(File::PATH_SEPARATOR))
Puppet.push_context(environments: Puppet::Environments::Combined.new(*loader), rich_data: true)
environment = Puppet.lookup(:environments).get!(Puppet[:environment])
answers.puts JSON.generate(version: Puppet.version)

$stdin.each_line do |line|
  given = JSON.parse(line, max_nesting: false)
  identity = Puppet::Context::TrustedInformation.new('remote', given['name'], given['extensions'])
  Puppet.override(current_environment: environment, trusted_information: identity) do
    node = Puppet::Node.new(given['name'], environment: environment, classes: given['classes'], parameters: given['parameters'])
    node.fact_merge(Puppet::Node::Facts.new(given['name'], given['facts']))
    node.trusted_data = identity.to_h
    node.add_server_facts(given['server_facts'])
    catalog = Puppet::Parser::Compiler.compile(node).filter(&:virtual?)
    answers.puts %({"catalog":#{catalog.to_json(max_nesting: false)}})
  end
rescue StandardError, ScriptError, SystemStackError => e
  answers.puts JSON.generate(error: e.message.dup.force_encoding('UTF-8').scrub)
end
