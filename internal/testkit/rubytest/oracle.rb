# frozen_string_literal: true

# Reads a JSON list of snippets, and writes the answer to each as a line of Base64.
# The standard libraries are loaded as they are under Puppet.
%w[English base64 cgi date digest erb etc fileutils forwardable ipaddr json open3 openssl ostruct pathname resolv
   securerandom set shellwords singleton socket stringio strscan tempfile time timeout tmpdir uri yaml
   zlib].each { |name| require name }

# A fork costs far more than most snippets, so only one that may leave something behind gets a process to itself.
leaves_traces = /
  \$[^~&\d]|@\w*\s*\|*=|`|%x
  |\b[A-Z]\w*(\.\w+)?\s*\|*=[^=~>]
  |(?<!\.)\b(class|module|def|alias|undef)\b
  |\b(include|prepend|extend|send|require|load|autoload|exit|abort|system|Struct\.new\(['"])(?![\w?])
  |eval|_exec|_method|const_set|variable_set
  |\b(ENV|File|FileUtils|Dir|IO|Pathname|Tempfile|Open3|Process|Thread|STD[A-Z]+)\b|_file\b
/x

answer = lambda do |code|
  RubyVM::InstructionSequence.compile(code, 'snippet.rb').eval.inspect
rescue Exception => e # rubocop:disable Lint/RescueException -- Any exception is an answer.
  "raises #{e.class}"
end

batches = JSON.parse($stdin.read).slice_when { |*pair| pair.any?(leaves_traces) }
batches.each do |batch|
  Dir.mktmpdir do |dir|
    child = fork do
      out = $stdout.dup
      $stdout.reopen(File::NULL)
      Dir.chdir(dir)
      batch.each { |code| out.write([answer.call(code)].pack('m0'), "\n") }
      out.flush
      exit!(0)
    end
    Process.wait(child)
  end
end
