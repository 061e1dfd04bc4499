# frozen_string_literal: true

require 'open3'

module BunrakuRSpec
  # Finds the methods that a suite has replaced by hand, with no library of mocks.
  module Redefinitions
    # These libraries of Ruby's have classes that suites add helpers to, or add methods to its core, such as Time.parse.
    LIBRARIES = %w[date ipaddr json ostruct pathname set shellwords stringio tempfile time tmpdir uri yaml].freeze

    class << self
      # Finds those that the suite's files replaced as they were loaded, and from then on notes those that examples replace.
      def watch
        @noted = []
        ObjectSpace.each_object(Module).select { |found| foreign?(found) }.each do |owner|
          note_methods(owner, owner)
          note_methods(owner.singleton_class, owner)
        end
        note_methods(ENV.singleton_class, ENV)
        Module.prepend(ModuleHooks)
        Object.prepend(ObjectHooks)
      end

      # Returns each object with the name of a method that is still the suite's.
      def in_force
        @noted.select! { |holder, _, name| suites?(holder, name) }
        @noted.map { |_, object, name| [object, name] }
      end

      # The holder is the module that has the method. It is the object itself, or the object's singleton class.
      def note(holder, object, name)
        owner = object.is_a?(Module) ? object : object.class
        return unless suites?(holder, name) && foreign?(owner)

        @noted << [holder, object, name] if replacement?(holder, object, owner, name)
      end

      # Notes the holder's own methods, and those of the modules that are mixed in ahead of its superclass.
      def note_methods(holder, object)
        mixed_in = holder.ancestors.take_while { |ancestor| ancestor.equal?(holder) || !ancestor.is_a?(Class) }
        mixed_in.select { |ancestor| ancestor.equal?(holder) || !foreign?(ancestor) }.each do |ancestor|
          (ancestor.instance_methods(false) + ancestor.private_instance_methods(false)).each { |name| note(holder, object, name) }
        end
      end

      private

      def replacement?(holder, object, owner, name)
        return !addition?('ENV', name, true) if object.equal?(ENV)
        # ENV is the only plain object that a compile uses. Any other is one that the suite has made.
        return false if object.instance_of?(Object)

        !addition?(name_of(owner), name, holder.singleton_class? && object.is_a?(Module))
      end

      def suites?(holder, name)
        return false unless holder.method_defined?(name) || holder.private_method_defined?(name)

        suite_file?(holder.instance_method(name).source_location&.first)
      end

      def suite_file?(path)
        relative = "/#{path.to_s.delete_prefix(Dir.pwd)}"
        relative.match?(%r{/spec/.*\.rb\z|_spec\.rb\z}) && !relative.include?('/fixtures/')
      end

      # A compile can use no module of rspec's, and none that the suite has made for itself.
      def foreign?(owner)
        name = name_of(owner)
        return false if name.nil? || name.start_with?('RSpec', 'BunrakuRSpec', '#')

        !suite_file?(Object.const_source_location(name)&.first)
      rescue NameError
        false
      end

      # Some classes of Puppet's have a method `name` of their own.
      def name_of(owner)
        Module.instance_method(:name).bind_call(owner)
      end

      # A helper that a suite adds to one of Ruby's own classes, such as String#unindent, replaces nothing.
      # Only a Ruby that has not loaded the suite can tell.
      def addition?(constant, name, on_constant)
        holder = "Object.const_get(ARGV[0])#{'.singleton_class' if on_constant}"
        code = "exit(!#{holder}.method_defined?(ARGV[1]) && !#{holder}.private_method_defined?(ARGV[1]))"
        command = [RbConfig.ruby, '--disable=all', *LIBRARIES.map { |library| "-r#{library}" }, '-e', code, '--', constant, name.to_s]
        Shortcuts.remember("addition #{command}") { Open3.capture2e(*command).last.success? }
      end
    end

    # Ruby calls these when a module gets a method, or is mixed into something.
    module ModuleHooks
      private

      def method_added(name)
        Redefinitions.note(self, self, name)
        super
      end

      def prepend_features(holder)
        super
        # A class's subclasses are instances of its singleton class too.
        object = holder.singleton_class? ? ObjectSpace.each_object(holder).find { |found| found.singleton_class.equal?(holder) } : holder
        Redefinitions.note_methods(holder, object)
      end
    end

    # Ruby calls this when one object gets a method.
    module ObjectHooks
      private

      def singleton_method_added(name)
        Redefinitions.note(singleton_class, self, name)
        super
      end
    end
  end
end
