# frozen_string_literal: true

module Puppet
  # Files, by their names or as Pathname objects.
  module FileSystem
    extend Bunraku::Partial

    class << self
      %i[exist? file? directory? executable? writable? symlink? readlink size stat lstat binread unlink].each do |name|
        define_method(name) { |path| File.public_send(name, path_string(path)) }
      end

      def path_string(path)
        return path.to_s if path.respond_to?(:to_str) || path.is_a?(Pathname)

        raise ArgumentError, "a path is a String or a Pathname, not a #{path.class}"
      end

      def pathname(path)
        Pathname.new(path_string(path))
      end
      alias assert_path pathname

      def read(path, options = {})
        File.read(path_string(path), **options)
      end

      def read_preserve_line_endings(path)
        File.read(path_string(path), encoding: 'bom|utf-8')
      end

      def open(path, mode, flags, &block)
        File.open(path_string(path), flags, mode, &block)
      end

      def each_line(path, &block)
        File.foreach(path_string(path), &block)
      end

      def expand_path(path, base = nil)
        File.expand_path(path, base)
      end

      def dir(path)
        pathname(path).dirname
      end

      def dir_string(path)
        dir(path).to_s
      end

      def dir_exist?(path)
        dir(path).exist?
      end

      def basename(path)
        pathname(path).basename
      end

      def basename_string(path)
        basename(path).to_s
      end

      def children(path)
        pathname(path).children
      end

      def mkpath(path)
        FileUtils.mkdir_p(path_string(path))
      end

      def dir_mkpath(path)
        mkpath(dir(path))
      end

      def touch(path)
        FileUtils.touch(path_string(path))
      end

      def chmod(mode, path)
        FileUtils.chmod(mode, path_string(path))
      end
    end
  end
end
