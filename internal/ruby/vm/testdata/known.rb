# frozen_string_literal: true

# Writes known.txt: the names that real Ruby has once its standard libraries are loaded.
#
#   ruby -W0 --disable-did_you_mean --disable-error_highlight testdata/known.rb > known.txt
module Known
  LIBRARIES = %w[
    English base64 benchmark bigdecimal cgi csv date delegate digest digest/md5 digest/sha1 digest/sha2 erb etc fcntl
    expect fileutils find forwardable getoptlong ipaddr io/console io/wait json logger monitor net/http net/https
    open-uri open3 openssl optparse ostruct pathname pp pstore pty rbconfig rbconfig/sizeof resolv rexml/document
    securerandom set shellwords singleton socket stringio strscan syslog tempfile time timeout tmpdir tsort uri weakref
    yaml zlib
  ].freeze

  # The interpreter has none of these, so it needs only their outermost names.
  LEFT_OUT = /\A(Known|Gem::(?!Version|Requirement)|DidYouMean|ErrorHighlight|RubyVM|OptionParser|CSV|Net::|Logger|PStore|
              GetoptLong|Socket::|Syslog|PTY|REXML|Benchmark|PP\b|PrettyPrint|Psych::(Nodes|Visitors|JSON|Handler)|
              OpenSSL::(ASN1|X509::(?!Certificate)|SSL::(?!SSLError\z)|OCSP|PKCS7|Timestamp|Cipher::|Engine))/x.freeze
  # These come with Ruby or with Puppet, so modules require them without a second thought.
  GEMS = %w[rexml/document deep_merge deep_merge/core].freeze
  INNER_FILES = %r{\A(rdoc|bundler|irb|reline|rubygems|enc|racc|drb|rinda|did_you_mean|psych|optparse)/}.freeze

  def self.line(owner, kind, names)
    puts "#{owner} #{kind} #{names.map(&:to_s).uniq.sort.join(' ')}" unless names.empty?
  end

  # The interpreter lacks the modules that libraries mix in, so their names count as those of the class.
  def self.parts_of(table)
    inherited = table.is_a?(Class) && table.superclass ? table.superclass.ancestors : []
    (table.ancestors - inherited - [Kernel, Comparable, Enumerable]) | [table]
  end

  def self.describe(owner, prefix, table)
    parts = parts_of(table)
    line(owner, "#{prefix}public", parts.flat_map { |part| part.public_instance_methods(false) })
    line(owner, "#{prefix}protected", parts.flat_map { |part| part.protected_instance_methods(false) })
    line(owner, "#{prefix}private", parts.flat_map { |part| part.private_instance_methods(false) })
    line(owner, "#{prefix}undefined", undefined_in(table))
  end

  def self.undefined_in(table)
    names = table.ancestors.flat_map { |ancestor| ancestor.instance_methods(false) }
    names.reject { |name| table.method_defined?(name) || table.private_method_defined?(name) }
  end

  def self.features
    folders = [RbConfig::CONFIG['rubylibdir'], RbConfig::CONFIG['rubyarchdir']]
    files = folders.flat_map { |folder| Dir.glob('**/*.{rb,so}', base: folder) }
    names = files.map { |file| file.sub(/\.\w+\z/, '') }.grep_v(INNER_FILES)
    names + %w[thread rational complex enumerator rubygems/version rubygems/requirement] + GEMS
  end

  def self.loaded?(feature)
    $LOADED_FEATURES.any? { |file| "/#{file}".end_with?("/#{feature}.rb", "/#{feature}.so") }
  end

  def self.describe_features
    described, others = features.partition { |feature| loaded?(feature) }
    line('Ruby', 'features', described)
    line('Ruby', 'other-features', others)
  end

  def self.modules
    name_of = Module.instance_method(:name)
    named = ObjectSpace.each_object(Module).to_h { |mod| [name_of.bind_call(mod).to_s, mod] }
    named.select { |name, _| name.match?(/\A[A-Z]/) && !name.match?(LEFT_OUT) }
  end

  def self.write
    LIBRARIES.each { |library| require library }
    describe_features
    modules.sort_by { |name, _| name }.each do |name, mod|
      constants = parts_of(mod).flat_map { |part| part.constants(false) } - [:Known]
      puts "#{name} constants #{constants.uniq.sort.join(' ')}".strip
      describe(name, '', mod)
      describe(name, 'class-', mod.singleton_class)
    end
  end
end

Known.write
