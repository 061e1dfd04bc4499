# frozen_string_literal: true

module Bunraku
  # The wire of a worker that runs plugins. It keeps symbols and handles, and notices what a plugin changes in place.
  class LendingWire < Wire
    # A value that the host has lent, with a copy of what it held when the host last knew.
    Loan = Struct.new(:number, :object, :copy)

    # The block of a call to the host.
    Block = Struct.new(:code)

    INTEGERS = (-(2**63)..((2**63) - 1)).freeze

    def initialize
      super
      reset
    end

    def reset
      super
      @handles = {}
      @ended_loans = []
      forget_loans
    end

    # Stops watching the lent values, since looking at all of them after every call would take quadratic time.
    def end_loans
      @ended_loans.concat(@loans.values.reject { |loan| loan.object.frozen? })
      forget_loans
    end

    # Tells whether a plugin has kept a value, and changed it after its loan ended.
    def late_change?
      !@ended_loans.all? { |loan| unchanged?(loan) }
    end

    # Returns the number and the new contents of each lent value that has changed. Those within others come first.
    def changes
      @loans.values.reject { |loan| unchanged?(loan) }.map do |loan|
        loan.copy = copy_of(loan.object)
        [loan.number, loan.object.dup]
      end
    end

    def encode(value)
      case value
      when String, Array, Hash then encode_lent(value) { super }
      when Handle then tagged('Handle', value.instance_variable_get(:@handle_number))
      when Block then encode_object(value.code).merge(TAG => 'Block', 'arity' => value.code.arity)
      when Symbol then tagged('Symbol', value.to_s)
      when Integer then INTEGERS.cover?(value) ? value : encode_object(value)
      else super
      end
    end

    private

    def forget_loans
      @loans = {}
      @loans_by_object = {}.compare_by_identity
    end

    # A lent value that is as the host knows it goes back as its number, and so keeps its identity.
    def encode_lent(object)
      loan = @loans_by_object[object]
      loan && unchanged?(loan) && !holds_change?(object) ? tagged('Shared', loan.number) : yield
    end

    def holds_change?(object)
      return false if object.is_a?(String)

      parts_of(object).any? do |part|
        loan = @loans_by_object[part]
        loan && (!unchanged?(loan) || holds_change?(part))
      end
    end

    def encode_text(text)
      text.encoding == Encoding::BINARY ? tagged('Bytes', [text].pack('m0')) : super
    end

    def decode_tagged(data)
      case data[TAG]
      when 'Shared' then borrow(data['number'], data['value'])
      when 'Frozen' then deep_freeze(decode(data['value']))
      when 'Handle' then @handles[data['value']] ||= handle(data)
      else super
      end
    end

    def deep_freeze(value)
      parts_of(value).each { |part| deep_freeze(part) } if value.is_a?(Array) || value.is_a?(Hash)
      mutable?(value) ? value.freeze : value
    end

    def handle(data)
      Object.const_get(data['class']).allocate.tap { |object| object.instance_variable_set(:@handle_number, data['value']) }
    end

    def borrow(number, data)
      return @loans[number].object if @loans.key?(number)

      object = decode(data)
      object.extend(HoldsUnknownFact) if object.is_a?(Hash) && object.each_value.any?(UnknownFact)
      @loans[number] = @loans_by_object[object] = Loan.new(number, object, copy_of(object))
      object
    end

    def parts_of(collection)
      collection.is_a?(Hash) ? collection.to_a.flatten(1) : collection
    end

    # A collection within is compared by identity if it has a loan of its own, and otherwise by its contents.
    def copy_of(object)
      return object.dup if object.is_a?(String)

      parts_of(object).map { |part| @loans_by_object.key?(part) || !mutable?(part) ? part : part.dup }
    end

    def mutable?(part)
      part.is_a?(String) || part.is_a?(Array) || part.is_a?(Hash)
    end

    def unchanged?(loan)
      return loan.object == loan.copy && loan.object.encoding == loan.copy.encoding if loan.object.is_a?(String)

      parts = parts_of(loan.object)
      parts.size == loan.copy.size && parts.zip(loan.copy).all? { |now, before| same_part?(now, before) }
    end

    def same_part?(now, before)
      now.equal?(before) || (!@loans_by_object.key?(before) && !@loans_by_object.key?(now) && now.eql?(before))
    end
  end

  # Makes reading an unknown fact out of a hash fail, even where it is then only tested for truth.
  module HoldsUnknownFact
    %i[[] fetch dig].each do |reader|
      define_method(reader) do |*arguments, &block|
        super(*arguments, &block).tap { |found| found.to_s if found.is_a?(UnknownFact) }
      end
    end
  end
end
