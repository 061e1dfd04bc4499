# frozen_string_literal: true

require 'spec_helper'
require 'pathname'
require 'tmpdir'

# Suites add helpers like these, which are no stubs.
class String
  def shout
    upcase
  end
end

class Pathname
  def fixture
    join('fixtures')
  end
end

describe 'web' do
  it 'with an object of its own making' do
    stand_in = Object.new
    stand_in.define_singleton_method(:to_s) { 'nginx' }
    is_expected.to contain_package(stand_in.to_s)
  end
end

describe 'web' do
  context 'with the facts of Windows' do
    let(:facts) { { operatingsystem: 'windows' } }
    let(:pre_condition) { 'fail(inline_template("<%= [Puppet::Util::Platform.windows?, File::PATH_SEPARATOR].join %>"))' }

    it { is_expected.to compile.and_raise_error(/true;/) }
  end

  context 'with data that is rewritten, and keeps its size and time' do
    dir = Dir.mktmpdir
    File.write("#{dir}/hiera.yaml", "version: 5\nhierarchy: [{name: all, datadir: ., path: all.yaml}]\n")
    after(:all) { FileUtils.rm_rf(dir) }
    let(:hiera_config) { "#{dir}/hiera.yaml" }

    %w[one two].each do |word|
      context word do
        let(:pre_condition) { "notify { '#{word}': message => lookup('word') }" }

        before do
          File.write("#{dir}/all.yaml", "word: #{word.shout}\n")
          File.utime(0, 0, "#{dir}/all.yaml")
        end

        it { is_expected.to contain_notify(word).with_message(word.shout) }
      end
    end
  end
end
