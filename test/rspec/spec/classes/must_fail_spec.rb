# frozen_string_literal: true

require 'spec_helper'

# The tag `fails` is for examples that fail on both compilers. Those with `unsupported` pass on Puppet, and fail by name on Bunraku.
describe 'web' do
  it('with the wrong content', :fails) { is_expected.to contain_file('/etc/nginx/nginx.conf').with_content(/listen 81;/) }
  it('with an error that does not come', :fails) { is_expected.to compile.and_raise_error(/not supported/) }

  context 'with a cycle', :fails do
    let(:post_condition) { "Service['nginx'] -> Package['nginx']" }

    it { is_expected.to compile }
  end

  it 'with a stub that does not matter', :unsupported do
    allow(Puppet::Util::Execution).to receive(:execute).and_return('')
    is_expected.to contain_package('nginx')
  end
end

describe 'web' do
  it 'with a constant that is replaced', :unsupported do
    stub_const('Puppet::PUPPETVERSION', '1.0.0')
    is_expected.to contain_package('nginx')
  end

  it 'with a method that is replaced by hand', :unsupported do
    original = File.method(:zero?)
    File.define_singleton_method(:zero?) { |_| true }
    is_expected.to contain_package('nginx')
  ensure
    File.define_singleton_method(:zero?, original)
  end

  it 'with a method of ENV that is replaced by hand', :unsupported do
    original = ENV.method(:rassoc)
    ENV.define_singleton_method(:rassoc) { |_| nil }
    is_expected.to contain_package('nginx')
  ensure
    ENV.define_singleton_method(:rassoc, original)
  end
end

describe 'web' do
  it 'with a method that a prepended module replaces', :unsupported do
    replacement = Module.new { define_method(:which) { |*| nil } }
    Puppet::Util.singleton_class.prepend(replacement)
    is_expected.to contain_package('nginx')
  ensure
    replacement.remove_method(:which)
  end

  context 'with a function that the test replaces', :unsupported do
    let(:pre_condition) { 'web_unknown()' }

    it 'is not satisfied by the error of a missing function' do
      Puppet::Parser::Functions.newfunction(:web_unknown) { raise Puppet::ParseError, 'replaced' }
      expect { catalogue }.to raise_error(Exception)
    end
  end
end
