# frozen_string_literal: true

# Loading makes little garbage, so looking for it would only cost time.
GC.disable
require 'rubygems'
begin
  require 'puppet'
rescue LoadError
  abort("Puppet's Ruby library, which providers are written against, is not installed; install openvox-agent or puppet-agent")
end
