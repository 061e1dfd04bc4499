# frozen_string_literal: true

# The host of harness.rb in real Ruby. The arguments are the harness, a spec file and the suite's helper.
# The standard input names the examples to skip, and the output those that fail, with a null byte after each name.
module Host
  SKIPPED = $stdin.read.b.split("\0")
  OUTPUT = $stdout.dup

  def self.skip?(name)
    SKIPPED.include?(name.b)
  end

  def self.isolate
    yield
    nil
  rescue Exception => e # rubocop:disable Lint/RescueException -- A spec may raise anything.
    ['failed', e.class.to_s]
  end

  def self.report(name, outcome, _detail)
    OUTPUT.syswrite("#{name}\0") unless outcome == 'passed'
  end
end

$stdout.reopen(File::NULL)
harness, spec = ARGV.shift(2)
# The suite's own helper insists on a newer Ruby.
$LOADED_FEATURES << ARGV.shift
load harness
Harness.run(spec)
