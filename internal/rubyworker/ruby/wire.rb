# frozen_string_literal: true

module Bunraku
  # Converts values to and from their form on the wire. docs/ruby.md has the protocol.
  class Wire
    TAG = '__ptype'

    def initialize
      @objects = []
    end

    # Forgets the objects that the other side has handles to.
    def reset
      @objects.clear
    end

    def encode(value)
      case value
      when nil, :undef then nil
      when true, false, Integer then value
      when Float then value.finite? ? value : tagged('Float', value.to_s)
      when :default then { TAG => 'Default' }
      when Symbol then value.to_s
      when String then encode_text(value)
      when Array then value.map { |element| encode(element) }
      when Hash then encode_hash(value)
      when Regexp then tagged('Regexp', value.options & 7 == 0 ? value.source : value.to_s)
      else encode_object(value)
      end
    end

    def decode(data)
      case data
      when Array then data.map { |element| decode(element) }
      when Hash then data.key?(TAG) ? decode_tagged(data) : data.transform_values { |element| decode(element) }
      else data
      end
    end

    private

    def tagged(type, payload)
      { TAG => type, 'value' => payload }
    end

    def encode_text(text)
      text = text.dup.force_encoding(Encoding::UTF_8) unless text.encoding == Encoding::UTF_8
      text.valid_encoding? ? text : tagged('Bytes', [text].pack('m0'))
    end

    def encode_hash(hash)
      return hash.transform_values { |element| encode(element) } if hash.each_key.all? { |key| key.is_a?(String) && key != TAG && encode_text(key).equal?(key) }

      tagged('Hash', encode(hash.to_a))
    end

    def encode_object(object)
      return tagged('Handle', object.handle_id) if object.is_a?(Handle)
      return tagged('Sensitive', encode(object.unwrap)) if object.is_a?(Puppet::Pops::Types::PSensitiveType::Sensitive)
      return tagged('Binary', [object.binary_buffer].pack('m0')) if object.is_a?(Puppet::Pops::Types::PBinaryType::Binary)

      @objects << object
      tagged('Object', @objects.size - 1).merge('text' => encode_text(object.to_s))
    end

    def decode_tagged(data)
      payload = data['value']
      case data[TAG]
      when 'Default' then :default
      when 'Float' then JSON.parse(payload, allow_nan: true)
      when 'Regexp' then Regexp.new(payload)
      when 'Bytes' then payload.unpack1('m0')
      when 'Binary' then Puppet::Pops::Types::PBinaryType::Binary.from_binary_string(payload.unpack1('m0'))
      when 'Sensitive' then Puppet::Pops::Types::PSensitiveType::Sensitive.new(decode(payload))
      when 'Hash' then decode(payload).to_h
      when 'Object' then @objects.fetch(payload)
      else Handle.for(data)
      end
    end
  end

  # Stands for a value that stays on the Go side, such as a data type or a lambda.
  class Handle
    # Returns what stands for the value. A worker without Puppet's classes refines this.
    def self.for(data)
      data['text']
    end

    attr_reader :handle_id

    def initialize(data)
      @handle_id = data['value']
      @data = data
    end

    def to_s
      @data['text']
    end
    alias inspect to_s

    def ==(other)
      other.class == self.class && other.to_s == to_s
    end
    alias eql? ==

    def hash
      to_s.hash
    end
  end
end
