# frozen_string_literal: true

module Puppet
  module Pops
    # What the back ends of Hiera use.
    module Lookup
      extend Bunraku::Partial

      # The last argument of every back end.
      class Context < Bunraku::Handle
        def cache(key, value)
          Bunraku.call(:context!, self, 'cache', key, value)
          kept[key] = value
        end

        def cache_all(entries)
          Bunraku.call(:context!, self, 'cache_all', entries)
          kept.merge!(entries)
          nil
        end

        def cache_has_key(key)
          Bunraku.call(:context, self, 'cache_has_key', key)
        end

        def cached_value(key)
          kept.fetch(key) { Bunraku.call(:context, self, 'cached_value', key) }
        end

        def cached_entries(&block)
          Bunraku.call(:context, self, 'cached_entries').to_h.merge(kept).to_a.each(&block)
        end

        def cached_file_data(path, &block)
          Bunraku.call(:context, self, 'cached_file_data', path, &block)
        end

        def interpolate(value)
          Bunraku.call(:context, self, 'interpolate', value)
        end

        def explain(&block)
          Bunraku.call(:context, self, 'explain', &block)
        end

        def not_found
          Bunraku.call(:context, self, 'not_found')
        end

        def environment_name
          Bunraku.call(:context, self, 'environment_name').to_sym
        end

        def module_name
          Bunraku.call(:context, self, 'module_name')
        end

        private

        # The host has copies of what is cached. These are the objects themselves, which a back end may go on changing.
        def kept
          Puppet::Functions::Cache.current.retrieve(Context)[Bunraku.call(:context_source, self)] ||= {}
        end
      end

      # Helpers for the data that a back end has read.
      class HieraConfig
        extend Bunraku::Partial

        def self.symkeys_to_string(data)
          case data
          when Hash then data.to_h { |key, value| [key.is_a?(Symbol) ? key.to_s : key, symkeys_to_string(value)] }
          when Array then data.map { |element| symkeys_to_string(element) }
          else data
          end
        end
      end
    end
  end
end
