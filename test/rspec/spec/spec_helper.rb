# frozen_string_literal: true

# Facter needs this gem, and Puppet's test helper forgets any gem that is first loaded within an example.
require 'hocon'
require 'rspec-puppet'

FIXTURES = File.expand_path('fixtures', __dir__)

RSpec.configure do |config|
  config.module_path = File.join(FIXTURES, 'modules')
  config.manifest = File.join(FIXTURES, 'manifests')
  config.setup_fixtures = false
  config.default_facts = { os: { family: 'Debian', name: 'Debian', release: { major: '12' } }, operatingsystem: 'Debian' }
end
