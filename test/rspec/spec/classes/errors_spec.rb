# frozen_string_literal: true

require 'spec_helper'

describe 'web' do
  {
    { port: 'http' } => /Class\[Web\]: parameter 'port' expects a Web::Port = Integer\[1, 65535\] value, got String/,
    { port: 0, owner: 1 } => /parameter 'owner' expects a String value, got Integer/,
    { tuning: { threads: 1 } } => /parameter 'tuning' unrecognized key 'threads'/,
    { colour: 'red' } => /has no parameter named 'colour'/
  }.each do |given, message|
    context "with #{given}" do
      let(:params) { given }

      it { is_expected.to compile.and_raise_error(message) }
    end
  end

  context 'on another system' do
    let(:facts) { { os: { family: 'Plan9' } } }

    it { expect { catalogue }.to raise_error(Puppet::Error, /Plan9 is not supported/) }
  end

  %w[cron @cron].each do |type|
    context "with #{type}, whose module is not among the fixtures" do
      let(:pre_condition) { "#{type} { 'a': command => 'true' }" }

      it { is_expected.to compile.and_raise_error(/Unknown resource type: 'cron'/) }
    end
  end

  context 'after another declaration' do
    let(:pre_condition) { "package { 'nginx': }" }

    it { is_expected.to compile.and_raise_error(/Duplicate declaration: Package\[nginx\] is already declared/) }
  end
end

describe 'web' do
  context 'with code that does not parse' do
    let(:pre_condition) { "notify { 'a' 'b' }" }

    it { expect { catalogue }.to raise_error(Puppet::ParseErrorWithIssue, /\A(?!Evaluation Error).*Syntax error/) }
  end

  {
    '$a = 1 / 0' => /Evaluation Error: (?!Error while)/,
    '[1].each |$n| { $a = $n / 0 }' => /Evaluation Error: (?!Error while)/,
    'absent()' => /Evaluation Error: Unknown function/,
    'fail("no")' => /Evaluation Error: Error while evaluating a Function Call, no/,
    'include absent' => /while evaluating a Function Call, Could not find class/,
    'lookup("absent")' => /did not find a value/,
    'inline_template("<% raise %>")' => /while evaluating a Function Call/,
    'class needy($a) {} include needy' => /while evaluating a Function Call, Class\[Needy\]: expects a value/,
    'class needy($a) {} class { "needy": }' => /while evaluating a Resource Statement, Class\[Needy\]: expects a value/
  }.each do |code, message|
    context "with #{code}" do
      let(:pre_condition) { code }

      it { is_expected.to compile.and_raise_error(message) }
    end
  end

  context 'with code that reads a setting' do
    let(:pre_condition) { 'fail("the setting is ${settings::environment}")' }

    it { is_expected.to compile.and_raise_error(/the setting is production/) }
  end
end
