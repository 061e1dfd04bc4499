# frozen_string_literal: true

module Bunraku
  # Lets the declaration of a type use the parts of Puppet's library that take effect only on the node.
  module Declarations
    private

    # Accepts declarations that have no bearing on a compile.
    def ignore(*names)
      names.each { |name| define_singleton_method(name) { |*| nil } }
    end

    # Defines instance methods that a declaration may alias or make private, and that a compile never calls.
    def reserve(*names)
      names.each { |method| define_method(method) { |*| Bunraku.unimplemented("#{self.class.name}##{method}") } }
    end
  end
end

module Puppet
  # An attribute of a resource type. A compile needs only its name, and whether it is a namevar or a secret.
  class Parameter
    extend Bunraku::Partial
    extend Bunraku::Declarations
    extend Util

    ignore :aliasvalue, :defaultto, :doc=, :initvars, :isrequired, :metaparam=, :munge, :newvalues, :nodefault,
           :proxymethods, :required_features=, :unmunge, :validate
    reserve :default, :munge, :name, :provider, :resource, :unmunge, :unsafe_munge, :unsafe_validate, :validate,
            :value, :value=

    class << self
      def name
        @name || super
      end

      def desc(text)
        @doc = text
      end

      def isnamevar
        @isnamevar = true
      end

      def isnamevar?
        @isnamevar
      end

      # A block decides for each resource, so the value may be a secret.
      def sensitive(flag = nil, &block)
        @secret = flag || block ? true : false
      end

      def secret?
        return @secret unless @secret.nil?

        method_defined?(:is_sensitive) || (!equal?(Parameter) && superclass.secret?)
      end
    end

    class Boolean < Parameter; end
    class PackageOptions < Parameter; end

    # A parameter that holds absolute paths.
    class Path < Parameter
      ignore :accept_arrays
    end
  end

  # An attribute that is state on the node.
  class Property < Parameter
    ignore :array_matching=, :idempotent=, :newvalue, :unmanaged=
    reserve :change_to_s, :insync?, :is_to_s, :property_matches?, :retrieve, :set, :should, :should=, :should_to_s,
            :sync

    class Boolean < Property; end
    class List < Property; end
    class OrderedList < List; end

    # The property that says whether a resource exists.
    class Ensure < Property
      ignore :defaultvalues
    end

    # A property that holds pairs of keys and values.
    class KeyValue < Property
      ignore :log_only_changed_or_new_keys=
    end
  end

  # Providers run on the node. A compile meets them only where the file of a type requires one.
  class Provider
    extend Bunraku::Partial
    extend Bunraku::Declarations
    extend Util

    ignore :commands, :confine, :defaultfor, :desc, :doc=, :has_command, :has_feature, :has_features, :initvars,
           :mk_resource_methods, :notdefaultfor, :optional_commands

    class << self
      attr_accessor :resource_type
    end

    class Package < Provider; end

    # The parent of providers that keep their resources as the lines of a file.
    class ParsedFile < Provider
      ignore :default_target=, :filetype=, :record_line, :text_line
    end
  end
end
