# frozen_string_literal: true

require_relative 'oracle'

# Reads one JSON job a line on standard input, and writes one JSON answer a line.
# Puppet loads once. Each job runs in a fork, so none sees another.
module CaseOracle
  def self.answer(job)
    Puppet[:environmentpath] = job['environmentpath']
    Puppet[:basemodulepath] = job['basemodulepath']
    environments = Puppet::Environments::Directories.new(job['environmentpath'], job['basemodulepath'].split(':'))
    Puppet.push_context(environments: environments)
    Oracle.compile(job['node'], job['facts'], environments.get!(:production)) do |catalog|
      { catalog: JSON.parse(catalog.to_json, max_nesting: false) }
    end
  rescue StandardError, ScriptError, SystemStackError => e
    { error: e.message.scrub }
  end

  # Loads what every compile needs, so that no fork has to.
  def self.preload
    Puppet::Parser::Compiler.name
    Puppet::Pops::Parser::EvaluatingParser.new.parse_string('1')
    %i[file exec package service user group notify stage].each { |name| Puppet::Type.type(name) }
  end

  def self.serve(answers)
    $stdin.each_line do |line|
      pid = fork do
        Process.setrlimit(:CPU, 120)
        answers.puts JSON.generate(answer(JSON.parse(line)), max_nesting: false)
        exit!(0)
      end
      answers.puts JSON.generate({ crashed: true }) unless Process.wait2(pid).last.success?
    end
  end
end

Dir.mktmpdir do |dir|
  Oracle.configure(dir, [])
  CaseOracle.preload
  CaseOracle.serve(Oracle.take_output)
end
