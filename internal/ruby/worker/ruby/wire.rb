# frozen_string_literal: true

module Bunraku
  # Converts values to and from their form on the wire. docs/internals/ruby.md has the protocol.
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
      when Regexp then tagged('Regexp', value.source).merge('options' => value.options & 7)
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
      text.valid_encoding? ? text : tagged('Invalid', [text].pack('m0'))
    end

    def encode_hash(hash)
      return hash.transform_values { |element| encode(element) } if hash.each_key.all? { |key| key.is_a?(String) && key != TAG && encode_text(key).equal?(key) }

      tagged('Hash', encode(hash.to_a))
    end

    def encode_object(object)
      return tagged('Sensitive', encode(object.unwrap)) if object.is_a?(Puppet::Pops::Types::PSensitiveType::Sensitive)
      return tagged('Binary', [object.binary_buffer].pack('m0')) if object.is_a?(Puppet::Pops::Types::PBinaryType::Binary)

      @objects << object
      tagged('Object', @objects.size - 1).merge('text' => encode_text(object.to_s))
    end

    def decode_tagged(data)
      payload = data['value']
      case data[TAG]
      when 'Default' then :default
      when 'Symbol' then payload.to_sym
      when 'Float' then JSON.parse(payload, allow_nan: true)
      when 'Regexp' then Regexp.new(payload, data['options'])
      when 'Bytes' then payload.unpack1('m0')
      when 'Invalid' then payload.unpack1('m0').force_encoding(Encoding::UTF_8)
      when 'Binary' then Puppet::Pops::Types::PBinaryType::Binary.from_binary_string(payload.unpack1('m0'))
      when 'Sensitive' then Puppet::Pops::Types::PSensitiveType::Sensitive.new(decode(payload))
      when 'Hash' then decode(payload).to_h
      else @objects.fetch(payload)
      end
    end
  end
end
