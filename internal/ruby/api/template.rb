# frozen_string_literal: true

module Puppet
  module Parser
    # What an ERB template runs in. The variables of its scope are its instance variables.
    class TemplateWrapper
      include Logging

      def initialize(scope = nil)
        @__scope__ = scope
      end

      def file=(name)
        @__file__ = name
      end

      # Renders a text, or else the file, for a function that has made a wrapper of its own.
      def result(text = nil)
        Bunraku.unimplemented('a TemplateWrapper with variables of its own') if (instance_variables - %i[@__scope__ @__file__]).any?
        text ? scope.call_function('inline_template', [text]) : scope.call_function('template', [file])
      end

      def scope
        @__scope__
      end

      def file
        @__file__
      end

      def has_variable?(name)
        scope.include?(name.to_s)
      end

      def classes
        scope.catalog.classes
      end

      def all_tags
        scope.catalog.tags
      end

      def tags
        raise NotImplementedError, 'Puppet has withdrawn tags; use all_tags'
      end

      def to_s
        "template[#{file || 'inline'}]"
      end
      # The variables may hold secrets, which an error must not show.
      alias inspect to_s

      private

      def absolute_path?(*arguments)
        Util.absolute_path?(*arguments)
      end

      def which(program)
        Util.which(program)
      end
    end
  end
end
