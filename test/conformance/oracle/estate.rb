# frozen_string_literal: true

require_relative 'oracle'

# Compiles nodes of the estate whose folder is the argument. Reads one JSON job a line on standard input,
# writes the answer to the file that the job names, and then prints an empty line.
module EstateOracle
  # JSON cannot hold text that is not UTF-8, so that is given as Binary, as Bunraku does.
  def self.plain(value)
    case value
    when Hash then value.transform_values { |item| plain(item) }
    when Array then value.map { |item| plain(item) }
    when String then value.dup.force_encoding('UTF-8').valid_encoding? ? value : { '__ptype' => 'Binary', '__pvalue' => [value].pack('m0') }
    else value
    end
  end

  def self.answer(job, environment)
    Oracle.compile(job['node'], job['facts'], environment) { |catalog| { catalog: plain(catalog.to_data_hash) } }
  rescue StandardError, ScriptError => e
    { error: e.message.scrub }
  end

  def self.write_answer(line, environment)
    job = JSON.parse(line)
    File.write(job['out'], JSON.generate(answer(job, environment), max_nesting: false))
  end

  def self.write_answer_in_fork(line, environment)
    pid = fork do
      write_answer(line, environment)
      exit!(0)
    end
    Process.wait(pid)
  end

  # The first job is compiled in this process and the rest in forks of it, which keep its parsed code as Puppet Server would.
  def self.serve(root, done)
    environments = Puppet::Environments::Cached.new(Puppet::Environments::Directories.new("#{root}/environments", []))
    environment = environments.get!(:production)
    Puppet.push_context(environments: environments)
    $stdin.each_line.with_index do |line, index|
      index.zero? ? write_answer(line, environment) : write_answer_in_fork(line, environment)
      done.puts
    end
  end
end

Dir.mktmpdir do |dir|
  root = ARGV.fetch(0)
  Oracle.configure(dir, ['--environment_timeout', 'unlimited', '--hiera_config', "#{root}/hiera.yaml",
                         '--environmentpath', "#{root}/environments", '--basemodulepath', "#{dir}/none"])
  EstateOracle.serve(root, Oracle.take_output)
end
