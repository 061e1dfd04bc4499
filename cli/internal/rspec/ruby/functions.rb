# frozen_string_literal: true

module BunrakuRSpec
  # One compile in Bunraku that stays open, so that an example can call functions in it.
  class Session
    def initialize(node)
      @node = node
      reply = BunrakuRSpec.server.compile('open', node)
      raise Wording.of_compile(reply['error'], node) if reply['error']
    end

    def function?(name)
      BunrakuRSpec.server.ask(operation: 'has_function', function: name)['value']
    end

    def call(name, arguments, &block)
      Stubs.refuse_any
      inputs = { arguments: Values.encode(arguments) }
      reply = BunrakuRSpec.server.ask(operation: 'call', function: name, inputs: inputs, block_arity: block && arity_of(block))
      reply = answer_yield(reply['yield'], block) while reply.key?('yield')
      raise Wording.of_call(reply['error']) if reply['error']

      Values.decode(reply['value'])
    end

    def catalog
      Catalog.build(BunrakuRSpec.server.ask(operation: 'catalog')['catalog'], @node)
    end

    def close
      BunrakuRSpec.server.ask(operation: 'close')
    end

    private

    def arity_of(block)
      kinds = block.parameters.map(&:first)
      [block.arity.negative? ? -block.arity - 1 : block.arity, kinds.include?(:rest) ? -1 : kinds.size]
    end

    def answer_yield(arguments, block)
      result = Values.encode(block.call(*Values.decode(arguments)))
    rescue Exception # rubocop:disable Lint/RescueException -- Bunraku waits for an answer, whatever has gone wrong.
      BunrakuRSpec.server.ask(operation: 'result', raised: true)
      raise
    else
      BunrakuRSpec.server.ask(operation: 'result', inputs: { value: result })
    end
  end

  # Stands for the function that an example is about.
  class Function
    attr_reader :func_name

    def initialize(name, session)
      @func_name = name
      @session = session
    end

    def execute(*arguments, &block)
      @session.call(func_name, arguments, &block)
    end

    def func
      BunrakuRSpec.unsupported("this example uses the function's Ruby object, which only Puppet has")
    end

    def call(*)
      BunrakuRSpec.unsupported('subject.call is not implemented; use `run` or `execute`')
    end
  end

  # Replaces the parts of an example about a function that would use Puppet's compiler.
  module FunctionExamples
    def find_function(name = self.class.top_level_description)
      Function.new(name, bunraku_session) if bunraku_session.function?(name)
    end

    def call_function(name, *arguments)
      bunraku_session.call(name, arguments)
    end

    def catalogue
      bunraku_session.catalog
    end

    def scope
      BunrakuRSpec.unsupported("this example uses Puppet's scope, which Bunraku's compiler does not share")
    end

    private

    def compiler
      BunrakuRSpec.unsupported("this example uses Puppet's compiler object")
    end

    def bunraku_session
      Stubs.refuse_any
      BunrakuRSpec.session = with_vardir { Session.new(bunraku_node) } unless BunrakuRSpec.session
      BunrakuRSpec.session
    end

    def bunraku_node
      name = nodename(:function)
      facts = facts_hash(name)
      Puppet[:code] = pre_cond
      Puppet.push_context(trusted_information: Puppet::Context::TrustedInformation.new('remote', name, trusted_facts_hash(name)))
      build_node(name, parameters: facts, facts: Puppet::Node::Facts.new(name, facts.dup))
    end
  end
end
