# frozen_string_literal: true

module Bunraku
  # An object of the Go side that has methods, such as the context of a Hiera back end.
  class Receiver < Handle
    def method_missing(name, *arguments, &block)
      Bunraku.call('method', self, name, arguments, Bunraku.lend(block))
    end

    # Ruby probes for conversions such as to_ary, which this must not claim.
    def respond_to_missing?(name, _private = false)
      !name.start_with?('to_')
    end
  end

  # A lambda of Puppet code.
  class Lambda < Handle
    def to_proc
      count = @data['parameters']
      block = proc { |*arguments| Bunraku.call('yield', self, arguments) }
      %i[arity parameter_count].each { |name| block.define_singleton_method(name) { count } }
      block
    end
  end

  # Describes a block for the Go side, which calls it by the operation `invoke`.
  def self.lend(block)
    block && [block, block.arity.negative? || block.arity.zero? ? 1 : block.arity]
  end

  # Gives each value of the Go side the class that it has in Puppet.
  class Handle
    CLASSES = {
      'Lambda' => Lambda, 'Timestamp' => Puppet::Pops::Time::Timestamp, 'Timespan' => Puppet::Pops::Time::Timespan,
      'SemVer' => SemanticPuppet::Version, 'SemVerRange' => SemanticPuppet::VersionRange, 'Puppet::LookupContext' => Receiver
    }.freeze

    def self.for(data)
      return CLASSES.fetch(data['type'], Handle).new(data) unless data['type'] == 'Type'

      name = data.key?('resource_type') ? 'Resource' : data['text'][/\w+/]
      Puppet::Pops::Types.const_get("P#{name}Type", false).new(data)
    end
  end

  # A declared resource or class, which can be read.
  Declared = Struct.new(:type, :title, :parameters) do
    def ref
      "#{type}[#{title}]"
    end
    alias_method :to_s, :ref
    alias_method :name, :title

    def [](name)
      parameters[name.to_s]
    end

    def to_hash
      parameters.transform_keys(&:to_sym)
    end
  end

  # What a plugin reaches as scope.catalog and scope.compiler.
  class Compile
    Named = Struct.new(:name) { alias_method :to_s, :name }

    def catalog
      self
    end

    def classes
      Bunraku.call('classes')
    end

    def tags
      Bunraku.call('tags').last
    end

    def resource(type, title = nil)
      type, title = type.to_s.match(/\A([^\[]+)\[['"]?(.*?)['"]?\]\z/m)&.captures unless title
      found = Bunraku.call('resource', type, title)
      found && Declared.new(*found)
    end

    def environment
      Named.new(Puppet[:environment])
    end

    def node
      Named.new(Bunraku.call('variable', 'trusted').first['certname'])
    end

    def topscope
      Puppet::Parser::Scope.new(top: true)
    end
  end
end

module Puppet
  module Parser
    # The scope of the call that is being answered, or the top scope.
    class Scope
      include Logging

      def initialize(top: false)
        @top = top
      end

      def lookupvar(name, _options = nil)
        variable(name).first
      end
      alias [] lookupvar

      def exist?(name)
        variable(name).last
      end

      def include?(name)
        !lookupvar(name).nil?
      end

      def setvar(name, value, _options = nil)
        Bunraku.call('assign', name, value)
      end
      alias []= setvar

      def to_hash(*)
        Bunraku.call('variables', @top).compact
      end

      def call_function(name, arguments, &block)
        Bunraku.call('function', name, arguments, Bunraku.lend(block), @top)
      rescue ParseError => e
        raise unless name.to_s == 'lookup'

        # Plugins tell a missing key by this class.
        raise(DataBinding::LookupError.new(e.message).extend(Bunraku::Relayed).tap { |error| error.error_id = e.error_id })
      end

      def resource
        catalog.resource(*Bunraku.call('container'))
      end

      def catalog
        Bunraku::Compile.new
      end
      alias compiler catalog

      def findresource(*reference)
        catalog.resource(*reference)
      end

      def environment
        catalog.environment
      end

      def tags
        Bunraku.call('tags').first
      end

      def method_missing(name, *arguments, &block)
        name.start_with?('function_') ? call_function(name.to_s.delete_prefix('function_'), arguments.first || [], &block) : super
      end

      def respond_to_missing?(name, _private = false)
        name.start_with?('function_') && Bunraku.call('has_function', name.to_s.delete_prefix('function_'))
      end

      private

      def variable(name)
        Bunraku.call('variable', @top && !name.include?('::') ? "::#{name}" : name)
      end
    end

    module Files
      def self.find_template(name, _environment = nil)
        Scope.new.call_function('find_template', [name])
      end

      def self.find_file(name, _environment = nil)
        Scope.new.call_function('find_file', [name])
      end
    end

    # What an ERB template runs in: the scope's variables are its instance variables.
    class TemplateWrapper
      attr_reader :scope

      def initialize(path)
        @scope = Scope.new
        define_singleton_method(:file) { path }
        scope.to_hash.each { |name, value| instance_variable_set("@#{name.tr('^A-Za-z0-9_', '_')}", value) if name.match?(/\A[A-Za-z_]/) && name != 'scope' }
      end

      def has_variable?(name) # rubocop:disable Naming/PredicateName
        scope.include?(name.to_s)
      end

      def classes
        scope.catalog.classes
      end

      def tags
        scope.tags
      end

      def all_tags
        scope.catalog.tags
      end

      def inspect
        'the template'
      end

      def template_binding
        binding
      end
    end
  end
end
