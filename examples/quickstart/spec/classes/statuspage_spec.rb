# frozen_string_literal: true

require 'rspec-puppet'

RSpec.configure do |config|
  config.module_path = File.expand_path('../../modules', __dir__)
  config.setup_fixtures = false
end

describe 'statuspage' do
  let(:params) { { directory: '/srv/status', services: { mail: 'degraded' } } }
  let(:pre_condition) { "Exec { path => '/bin' }" }

  it { is_expected.to compile.with_all_deps }
  it { is_expected.to contain_file('/srv/status/src/index.html').with_content(/mail/).that_notifies('Exec[publish the status page]') }

  context 'with a state that does not exist' do
    let(:params) { { directory: '/srv/status', services: { mail: 'asleep' } } }

    it { is_expected.to compile.and_raise_error(/expects a match for Enum/) }
  end
end
