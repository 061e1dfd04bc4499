# frozen_string_literal: true

module Puppet
  module Pops
    # Data types, and the values that are named after them. The two kinds of value that cross most often are here.
    module Types
      extend Bunraku::Partial

      # Loads the other data types when one is first named.
      def self.const_missing(name)
        Bunraku.part('data_types') ? const_get(name) : super
      end

      # A data type.
      class PAnyType < Bunraku::Handle
        def instance?(value, _guard = nil)
          Bunraku.call(:instance?, self, value)
        end

        def assignable?(other, _guard = nil)
          Bunraku.call(:assignable?, self, other)
        end

        def name
          to_s[/[\w:]+/]
        end
        alias simple_name name

        def generalize
          Bunraku.call(:generalize, self)
        end

        def create(*arguments)
          Bunraku.call(:new, self, *arguments)
        end
      end

      # The type Sensitive.
      class PSensitiveType < PAnyType
        # A secret, which redacts itself.
        class Sensitive
          def initialize(secret)
            @value = secret
          end

          def unwrap
            @value
          end

          def to_s
            'Sensitive [value redacted]'
          end

          def inspect
            "#<#{self}>"
          end

          def hash
            @value.hash
          end

          def ==(other)
            other.is_a?(Sensitive) && other.unwrap.eql?(@value)
          end
          alias eql? ==
        end
      end

      # The type Binary.
      class PBinaryType < PAnyType
        # Bytes, whose text is Base64.
        class Binary
          extend Bunraku::Partial
          include Bunraku::PartialObject

          attr_reader :binary_buffer

          def self.from_binary_string(bytes)
            new(bytes)
          end

          def self.from_string(text)
            new(text)
          end

          def self.from_base64(text)
            new(text.unpack1('m'))
          end

          def self.from_base64_strict(text)
            new(text.unpack1('m0'))
          end

          def initialize(bytes)
            @binary_buffer = bytes.b.freeze
          end

          def length
            binary_buffer.length
          end

          def to_s
            [binary_buffer].pack('m0')
          end

          def relaxed_to_s
            [binary_buffer].pack('m')
          end

          def hash
            binary_buffer.hash
          end

          def ==(other)
            other.is_a?(Binary) && other.binary_buffer == binary_buffer
          end
          alias eql? ==
        end
      end
    end
  end
end
