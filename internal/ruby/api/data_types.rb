# frozen_string_literal: true

module Bunraku
  # The values that Puppet code would iterate over in something.
  class Iterator < Handle
    include Enumerable

    def each(&block)
      Bunraku.call(:iterate, self).each(&block)
    end
  end
end

module Puppet
  module Pops
    # The data types that values.rb leaves out.
    module Types
      %w[Array Boolean Callable CatalogEntry Collection Default Float Hash Init Iterable Iterator NotUndef Numeric Object
         Optional Pattern Regexp Runtime Scalar ScalarData SemVer SemVerRange String Struct Timespan Timestamp Tuple Type
         URI Undef Variant].each { |name| const_set("P#{name}Type", Class.new(PAnyType)) }

      # Lets a data type be iterated as Puppet code can.
      module IterableType
        def each(&block)
          Bunraku.call(:iterate, self).each(&block)
        end
      end

      # The type Integer.
      class PIntegerType < PNumericType
        include IterableType

        def from
          bound(0)
        end

        def to
          bound(1)
        end

        private

        def bound(position)
          text = to_s.scan(/-?\d+|default/)[position]
          text.to_i if text&.match?(/\d/)
        end
      end

      # The type Enum.
      class PEnumType < PAnyType
        include IterableType

        def values
          each.to_a
        end
      end

      # An alias, which passes on to its type what it does not know itself.
      class PTypeAliasType < PAnyType
        def resolved_type
          Bunraku.call(:unalias, self)
        end

        def method_missing(method, *arguments, &block)
          resolved_type.public_send(method, *arguments, &block)
        end

        def respond_to_missing?(method, include_private = false)
          resolved_type.respond_to?(method, include_private)
        end
      end

      # A reference such as File['/a'].
      class PResourceType < PCatalogEntryType
        def type_name
          Bunraku.call(:reference_parts, self)[0]
        end

        def title
          Bunraku.call(:reference_parts, self)[1]
        end
      end

      # A reference such as Class['a'].
      class PClassType < PCatalogEntryType
        def class_name
          Bunraku.call(:reference_parts, self)[1]
        end
      end

      # Answers questions about values and their types.
      class TypeCalculator
        extend Bunraku::Partial
        include Bunraku::PartialObject

        QUESTIONS = %i[instance? assignable? infer infer_set generalize].freeze

        def self.singleton
          new
        end

        QUESTIONS.each do |question|
          define_method(question) { |*arguments| Bunraku.call(question, *arguments) }
          define_singleton_method(question) { |*arguments| Bunraku.call(question, *arguments) }
        end
      end

      # Reads the text of a data type.
      class TypeParser
        extend Bunraku::Partial
        include Bunraku::PartialObject

        def self.singleton
          new
        end

        def parse(text, _context = nil)
          Bunraku.call(:parse_type, text)
        end
      end

      # Says how a type differs from the one that was wanted.
      class TypeMismatchDescriber
        extend Bunraku::Partial
        include Bunraku::PartialObject

        def self.singleton
          new
        end

        def describe_mismatch(subject, wanted, actual)
          "#{subject} expects #{wanted}, got #{actual}" unless wanted.assignable?(actual)
        end
      end

      # Checks a value against a type.
      module TypeAsserter
        extend Bunraku::Partial

        def self.assert_instance_of(subject, type, value, *nil_is_allowed)
          return value if type.instance?(value) || (value.nil? && nil_is_allowed.any?)

          subject = yield(subject) if block_given?
          raise ParseError, "#{subject} expects #{type}, got #{TypeCalculator.infer_set(value)}"
        end
      end

      # Walks a value as the function each does.
      module Iterable
        extend Bunraku::Partial

        def self.asserted_iterable(_caller, value, *)
          on(value) || raise(ArgumentError, "a #{value.class} cannot be iterated")
        end

        def self.on(value, *)
          elements = value.is_a?(Array) || value.is_a?(Hash) ? value.to_a : Bunraku.call(:iterate, value)
          Iterator.new(elements, value.is_a?(Hash)) if elements
        end
      end

      # The elements of a value, which can be walked or taken one by one.
      class Iterator
        include Enumerable
        include Bunraku::PartialObject

        def initialize(elements, hash_style)
          @elements = elements
          @hash_style = hash_style
          @position = 0
        end

        def hash_style?
          @hash_style
        end

        def size
          @elements.size
        end

        def each(&block)
          @elements.each(&block)
        rescue StopIteration
          # The lambda has called break().
          self
        end

        def next
          raise StopIteration, 'iteration reached an end' if @position == size

          @position += 1
          @elements[@position - 1]
        end
      end
    end
  end
end
