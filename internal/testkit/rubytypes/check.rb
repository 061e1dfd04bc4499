# frozen_string_literal: true

# Checks the Ruby files that its arguments name against the signatures that they name.
# The first argument is the list of false alarms.
# It uses TypeProf, which comes with Ruby, and adds two checks: that each method has a signature, and what it returns.
gem 'rbs', '2.1.0'
gem 'typeprof', '0.21.2'
require 'stringio'
require 'typeprof'

FALSE_ALARMS = ARGV.first
SIGNATURES, FILES = ARGV.drop(1).partition { |path| path.end_with?('.rbs') }
LIBRARIES = %w[erb fileutils json pathname rubygems set timeout yaml zlib].freeze

# Adds the two checks to TypeProf's analysis.
module Analysis
  def problems
    @problems ||= []
  end

  # Maps each method's body to the type that its signature says it returns.
  def results
    @results ||= {}
  end

  def check_typed_method(klass, name, singleton)
    super.tap do |signature|
      problems << "no signature: #{TypeProf::Type::Instance.new(klass).screen_name(self)}#{singleton ? '.' : '#'}#{name}" unless signature
    end
  end

  # Much of the API has a method_missing that only fails, which would hide a misspelt name.
  def get_method(klass, singleton, include_subclasses, name)
    super unless name == :method_missing
  end

  def report(_executed, output)
    @errors.each { |place, message| problems << "#{place&.source_location}: #{message}" if message.start_with?('[error]') }
    results.each { |body, declared| check_result(body, declared) }
    output.puts(problems.uniq)
  end

  private

  # A method passes if any of its ways out fits.
  def check_result(body, declared)
    found = @return_values[body]
    return if declared.is_a?(TypeProf::Type::Void) || [found, declared].any? { |type| type.nil? || type == TypeProf::Type.bot }
    return if classes(found).product(classes(declared)).any? { |one, other| TypeProf::Type.match?(one, other) }

    problems << "#{body.iseq.source_location(0)}: #{body.mid} returns #{found.screen_name(self)}, not #{declared.screen_name(self)}"
  end

  # The elements of a collection are left out, since TypeProf matches those wrongly.
  def classes(type)
    type.enum_for(:each_child_global).map { |choice| choice.respond_to?(:base_type) ? choice.base_type : choice }
  end
end

# Notes what each signature says that its method returns.
module Signature
  def do_match_iseq_mdef(method, receiver, name, env, place, analysis)
    @sig_rets.each do |arguments, result|
      body = method.do_check_send(arguments, analysis.globalize_type(receiver, env, place), name, place, analysis)
      analysis.results[body] = result if body && @sig_rets.size == 1
    end
  end
end

TypeProf::Scratch.prepend(Analysis)
TypeProf::TypedMethodDef.prepend(Signature)
# A library is known by its signatures, so its source is not read.
TypeProf::Builtin.define_singleton_method(:file_require) { |*| %i[done false] }

abort 'no files to check' if FILES.empty?
output = StringIO.new
TypeProf.analyze(TypeProf::ConfigData.new(rb_files: FILES, rbs_files: SIGNATURES, gem_rbs_features: LIBRARIES,
                                          output: output, options: { show_indicator: false }))

problems = output.string.lines(chomp: true).reject(&:empty?)
lines = File.readlines(FALSE_ALARMS, chomp: true).grep_v(/\A(#|\z)/)
patterns = lines.to_h { |line| [line, /#{Regexp.escape(line).gsub('\*', '.*')}\z/] }
unused = lines.select { |line| problems.none?(patterns[line]) }
problems = problems.grep_v(Regexp.union(patterns.values)) + unused.map { |line| "#{FALSE_ALARMS}: nothing is reported as #{line}" }
abort problems.join("\n") unless problems.empty?
puts "#{FILES.size} files agree with their signatures"
