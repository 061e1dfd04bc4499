# frozen_string_literal: true

require 'json'
require 'puppet'
require 'tmpdir'

# Compiles catalogs with the installed Puppet, whose answers the suites take as right.
module Oracle
  FOLDERS = %w[confdir vardir codedir logdir rundir ssldir].freeze

  # Keeps all of Puppet's own files under dir.
  def self.configure(dir, settings)
    Puppet.initialize_settings(FOLDERS.flat_map { |name| ["--#{name}", "#{dir}/#{name}"] } + settings)
  end

  # Returns the real standard output, and sends what modules print to standard error.
  def self.take_output
    output = $stdout.dup
    output.sync = true
    $stdout.reopen($stderr)
    output
  end

  # Yields the node's catalog while Puppet's context is still set, since that decides how values are written.
  def self.compile(name, facts_file, environment)
    trusted = Puppet::Context::TrustedInformation.new('local', name, {})
    Puppet.override(current_environment: environment, trusted_information: trusted, rich_data: true) do
      node = Puppet::Node.new(name, environment: environment)
      node.fact_merge(Puppet::Node::Facts.new(name, JSON.parse(File.read(facts_file))))
      node.trusted_data = trusted.to_h
      node.add_server_facts({})
      yield Puppet::Parser::Compiler.compile(node).filter(&:virtual?)
    end
  end
end
