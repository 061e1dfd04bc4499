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
environment = environment.override_from_commandline(Puppet.settings)
answers.puts JSON.generate(version: Puppet.version)

# Gives each string within a value, keys included, to the block, and keeps what that returns.
def map_strings(value, &block)
  case value
  when Hash then value.to_h { |key, item| [map_strings(key, &block), map_strings(item, &block)] }
  when Array then value.map { |item| map_strings(item, &block) }
  when String then yield value
  else value
  end
end

# JSON cannot hold a byte that is not UTF-8. Bunraku writes each as an escape from \udc80 to \udcff, which Ruby reads as three bytes.
def with_stray_bytes(text)
  return text if text.valid_encoding?

  text.b.gsub(/\xED([\xB2\xB3])([\x80-\xBF])/n) { ((($1.ord & 3) << 6) | ($2.ord & 63)).chr }.force_encoding('UTF-8')
end

# A parameter's text that is not UTF-8 goes back as Binary, as in Bunraku's catalogs.
def for_json(catalog)
  data = catalog.to_data_hash
  data['resources'].select { |resource| resource['parameters'] }.each do |resource|
    resource['parameters'] = map_strings(resource['parameters']) do |text|
      text.dup.force_encoding('UTF-8').valid_encoding? ? text : { '__ptype' => 'Binary', '__pvalue' => [text].pack('m0') }
    end
  end
  data
end

$stdin.each_line do |line|
  given = map_strings(JSON.parse(line, max_nesting: false)) { |text| with_stray_bytes(text) }
  identity = Puppet::Context::TrustedInformation.new('remote', given['name'], given['extensions'])
  Puppet.override(current_environment: environment, trusted_information: identity) do
    node = Puppet::Node.new(given['name'], environment: environment, classes: given['classes'], parameters: given['parameters'])
    node.fact_merge(Puppet::Node::Facts.new(given['name'], given['facts']))
    node.trusted_data = identity.to_h
    node.add_server_facts(given['server_facts'])
    catalog = Puppet::Parser::Compiler.compile(node).filter(&:virtual?)
    answers.puts JSON.generate({ catalog: for_json(catalog) }, max_nesting: false)
  end
rescue StandardError, ScriptError, SystemStackError => e
  answers.puts JSON.generate(error: e.message.dup.force_encoding('UTF-8').scrub)
end
