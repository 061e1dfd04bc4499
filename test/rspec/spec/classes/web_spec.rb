# frozen_string_literal: true

require 'spec_helper'

describe 'web' do
  it { is_expected.to compile.with_all_deps }
  it { is_expected.to have_resource_count(4) }
  it { is_expected.to have_class_count(1) }
  it { is_expected.to contain_file('/etc/nginx/nginx.conf').with_content(/listen 80;/).that_notifies('Service[nginx]') }
  it { is_expected.to contain_file('/etc/nginx/role').that_requires('Package[nginx]').with_require('Package[nginx]') }
  it { is_expected.not_to contain_file('/etc/nginx/password') }

  context 'with parameters, a node and trusted data' do
    let(:node) { 'web2.example.com' }
    let(:params) { { port: 8080, password: sensitive('hunter2') } }
    let(:trusted_facts) { { pp_role: 'frontend' } }

    it { is_expected.to contain_class('web').with_port(8080).with_owner('www') }
    it { is_expected.to contain_file('/etc/nginx/password').with_content(sensitive('hunter2')) }
    it { is_expected.to contain_file('/etc/nginx/role').with_content('frontend') }
    it { expect(exported_resources).to contain_notify('web2.example.com').with_message('192.0.2.1') }
    it { is_expected.not_to contain_notify('web2.example.com') }
  end

  context 'with a built-in function that the pre-condition replaces' do
    let(:pre_condition) { "function fqdn_rand($max) { 'fixed' } notify { String(fqdn_rand(60)): }" }

    it { is_expected.to contain_notify('fixed') }
  end

  context 'with Hiera fixtures' do
    let(:hiera_config) { File.join(FIXTURES, 'hiera.yaml') }

    it { is_expected.to contain_class('web').with_port(8443) }
  end
end
