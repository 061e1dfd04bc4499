# frozen_string_literal: true

# Loading makes little garbage, so the collector stays off until the worker has its task.
GC.disable
require 'zlib'

# The part of a worker that must be there before Puppet's library is.
module Bunraku
  # Keeps the compiled form of each file that Ruby loads, since compiling is most of the time that Puppet's library takes to load.
  class Bytecode
    # A file that changed this recently might change again within one tick of the file system's clock.
    SETTLED_AFTER = 2

    def initialize(path)
      @path = path
      @entries = read
      @used = {}
      @outdated = false
    end

    # Has Ruby ask this cache for each file.
    def install
      cache = self
      RubyVM::InstructionSequence.define_singleton_method(:load_iseq) { |file| cache.compiled(file) }
    end

    # Gives nil to leave a file, and any mistake in it, to Ruby.
    def compiled(file)
      status = File.stat(file)
      stamp = [status.size, status.ino, status.mtime.to_r, status.ctime.to_r].join(' ')
      known_stamp, binary = @entries[file]
      return compile(file, stamp, status.ctime) unless known_stamp == stamp

      @used[file] = [stamp, binary]
      RubyVM::InstructionSequence.load_from_binary(binary)
    rescue SystemCallError, SyntaxError, RuntimeError
      nil
    end

    # Keeps what this process has used, and so drops the files that are gone.
    def save
      return unless @outdated

      data = Marshal.dump([RUBY_DESCRIPTION, @used])
      temporary = "#{@path}.#{Process.pid}"
      File.open(temporary, File::WRONLY | File::CREAT | File::EXCL | File::BINARY, 0o600) do |file|
        file.write([Zlib.crc32(data)].pack('N'), data)
      end
      File.rename(temporary, @path)
    rescue SystemCallError
      File.delete(temporary) if temporary && File.exist?(temporary)
    end

    private

    def compile(file, stamp, changed_at)
      return if Time.now - changed_at < SETTLED_AFTER

      code = RubyVM::InstructionSequence.compile_file(file)
      @used[file] = [stamp, code.to_binary]
      @outdated = true
      code
    end

    # Ruby trusts bytecode blindly, so only an undamaged file that nobody else can read or write is used.
    def read
      File.open(@path, 'rb') do |file|
        next {} unless file.stat.owned? && file.stat.mode.nobits?(0o077)

        checksum = file.read(4)
        data = file.read
        next {} unless checksum == [Zlib.crc32(data)].pack('N')

        version, entries = Marshal.load(data) # rubocop:disable Security/MarshalLoad
        version == RUBY_DESCRIPTION ? entries : {}
      end
    rescue SystemCallError
      {}
    end
  end

  class << self
    attr_accessor :bytecode
  end

  cache_file = Worker.current.settings['bytecode']
  unless cache_file.empty?
    self.bytecode = Bytecode.new(cache_file)
    bytecode.install
  end
end
