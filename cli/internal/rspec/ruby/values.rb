# frozen_string_literal: true

require 'json'

# Runs rspec-puppet on Bunraku's compiler. The catalog's objects, the matchers and the types stay Puppet's own.
module BunrakuRSpec
  # Says that an example needs something which Bunraku cannot give.
  # It is no StandardError, so that no matcher takes it for an error of the code.
  class Unsupported < ScriptError; end

  # Converts values to and from the rich data in which they travel.
  module Values
    TYPE = '__ptype'
    VALUE = '__pvalue'

    def self.encode(value)
      case value
      when String then value.valid_encoding? && value.encoding != Encoding::BINARY ? value : encode_rich(value)
      when Integer, Float, true, false, nil then value
      when Array then value.map { |element| encode(element) }
      when Hash then encode_hash(value)
      else encode_rich(value)
      end
    end

    def self.encode_hash(hash)
      is_plain = hash.keys.all? { |key| key.is_a?(String) && key != TYPE }
      return hash.transform_values { |element| encode(element) } if is_plain

      { TYPE => 'Hash', VALUE => encode(hash.to_a.flatten(1)) }
    end

    def self.encode_rich(value)
      case value
      when :undef then nil
      when :default then { TYPE => 'Default' }
      when Symbol then { TYPE => 'Symbol', VALUE => value.to_s }
      when Regexp then { TYPE => 'Regexp', VALUE => Puppet::Pops::Types::PRegexpType.regexp_to_s(value) }
      when Puppet::Pops::Types::PSensitiveType::Sensitive then { TYPE => 'Sensitive', VALUE => encode(value.unwrap) }
      else encode_object(value)
      end
    end

    def self.encode_object(value)
      case value
      when String then encode_bytes(value)
      when Puppet::Resource then { TYPE => 'Bunraku::Reference', VALUE => value.ref }
      when Puppet::Pops::Types::TypeFactory.deferred.implementation_class
        { TYPE => 'Deferred', 'name' => value.name, 'arguments' => encode(value.arguments) }
      else BunrakuRSpec.unsupported("a value of the class #{value.class} cannot be handed to Bunraku")
      end
    end

    def self.encode_bytes(bytes)
      text = bytes.dup.force_encoding(Encoding::UTF_8)
      text.valid_encoding? ? text : { TYPE => 'Bunraku::Bytes', VALUE => [bytes].pack('m0') }
    end

    # In a parameter, a reference is a Puppet::Resource. Anywhere else it is a data type.
    def self.decode(data, in_parameter: false)
      case data
      when Array then data.map { |element| decode(element, in_parameter: in_parameter) }
      when Hash then decode_hash(data, in_parameter)
      else data
      end
    end

    def self.decode_hash(data, in_parameter)
      data.key?(TYPE) ? decode_rich(data, in_parameter) : data.transform_values { |element| decode(element, in_parameter: in_parameter) }
    end

    def self.decode_rich(data, in_parameter)
      payload = decode(data[VALUE], in_parameter: in_parameter)
      case data[TYPE]
      when 'Bunraku::Reference' then reference(payload, in_parameter)
      when 'Bunraku::Type' then parse_type(payload)
      when 'Bunraku::Bytes' then payload.unpack1('m').force_encoding(Encoding::UTF_8)
      when 'Sensitive' then Puppet::Pops::Types::PSensitiveType::Sensitive.new(payload)
      when 'Hash' then payload.each_slice(2).to_h
      else Puppet::Pops::Serialization::FromDataConverter.convert(data)
      end
    end

    def self.reference(text, in_parameter)
      resource = Puppet::Resource.new(text)
      return resource if in_parameter

      factory = Puppet::Pops::Types::TypeFactory
      resource.class? ? factory.host_class(resource.title.downcase) : factory.resource(resource.type, resource.title)
    end

    def self.parse_type(text)
      Puppet::Pops::Types::TypeParser.singleton.parse(text, Puppet.lookup(:loaders).private_environment_loader)
    end
  end
end
