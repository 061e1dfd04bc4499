# frozen_string_literal: true

module Bunraku
  # A built-in type as a fact sees it. The host's own providers answer, and nothing can be changed.
  class MachineType
    include PartialObject

    attr_reader :name

    def initialize(name)
      @name = name
    end

    def new(attributes = {})
      MachineResource.new(@name, attributes.transform_keys(&:to_sym), nil)
    end
    alias newpackage new
    alias newservice new

    def instances
      Bunraku.call(:resource_states, @name.to_s).map { |title, state| MachineResource.new(@name, { name: title }, state) }
    end
  end

  # A resource that is made outside a catalog.
  class MachineResource
    include PartialObject

    # Any other attribute, such as a provider or a status command, could change what is read.
    NEUTRAL = %i[name title ensure allow_virtual].freeze

    def initialize(type, attributes, state)
      @type = type
      @attributes = attributes
      @state = state
    end

    def name
      @attributes[:name] || @attributes[:title] || raise(Puppet::Error, "a #{@type} needs a name or a title")
    end

    def title
      @attributes[:title] || name
    end

    def [](attribute)
      return name if attribute.to_sym == :name

      @attributes.fetch(attribute.to_sym) do
        Bunraku.unimplemented("the default #{attribute} of a #{@type}") unless attribute.to_sym == :provider
        Bunraku.call(:default_provider, @type.to_s).to_sym
      end
    end

    def provider
      others = @attributes.keys - NEUTRAL
      Bunraku.unimplemented("asking a #{@type} that is given #{others.join(' and ')} in a fact") unless others.empty?
      @state ||= Bunraku.call(:resource_state, @type.to_s, name.to_s)
      MachineProvider.new(@type, name, @state)
    end
  end

  # Answers the questions that Puppet's provider of a resource would.
  class MachineProvider
    # These states are symbols in Puppet, while a version is a string.
    WORDS = %w[present absent purged held running stopped true false manual mask delayed].freeze
    QUESTIONS = {
      user: %i[exists? uid gid home shell comment], group: %i[exists? gid],
      package: %i[properties query], service: %i[status enabled?]
    }.freeze

    attr_reader :name

    def initialize(type, name, state)
      @type = type
      @name = name
      @state = state
    end

    def method_missing(question, *)
      Bunraku.unimplemented("#{question} of the provider of a #{@type} in a fact") unless QUESTIONS[@type].include?(question)
      case question
      when :exists? then word('ensure') != :absent
      when :status then word('ensure')
      when :enabled? then word('enable')
      when :properties, :query then package(question)
      else @state[question.to_s]
      end
    end

    def respond_to_missing?(question, _private = false)
      QUESTIONS[@type].include?(question)
    end

    private

    def word(property)
      current = @state[property]
      Bunraku.unimplemented("reading #{property} of the #{@type} #{@name} on this machine") if current.nil?
      WORDS.include?(current.to_s) ? current.to_s.to_sym : current
    end

    def package(question)
      return if question == :query && word('ensure') == :absent

      PackageProperties.new({ name: @name, ensure: word('ensure') })
    end
  end

  # Stands for Puppet's hash of a package's properties, which has more keys than are known here.
  class PackageProperties
    include PartialObject

    def initialize(known)
      @known = known
    end

    def [](key)
      @known.fetch(key) { Bunraku.unimplemented("the property #{key.inspect} of a package in a fact") }
    end
  end
end
