# frozen_string_literal: true

module Puppet
  # The errors of TLS.
  module SSL
    extend Bunraku::Partial

    class SSLError < Puppet::Error; end
    class CertVerifyError < SSLError; end
    class CertMismatchError < SSLError; end
  end

  # Puppet's HTTP client. The host makes the requests, so that none is made twice.
  module HTTP
    extend Bunraku::Partial

    class HTTPError < Puppet::Error; end
    class ConnectionError < HTTPError; end
    class RouteError < HTTPError; end
    class ProtocolError < HTTPError; end
    class SerializationError < HTTPError; end
    class TooManyRedirects < HTTPError; end
    class TooManyRetryAfters < HTTPError; end

    # What a plugin raises for a response that it does not accept.
    class ResponseError < HTTPError
      attr_reader :response

      def initialize(response)
        super(response.reason)
        @response = response
      end
    end

    # A response, which has been read to its end.
    class Response
      include Bunraku::PartialObject

      attr_reader :url, :code, :reason, :body

      def initialize(answer)
        @url = URI.parse(answer['url'])
        @code = answer['code']
        @reason = answer['reason']
        @headers = answer['headers']
        @body = answer['body']&.b
      end

      def success?
        code.between?(200, 299)
      end

      def [](name)
        @headers[name.to_s.downcase]
      end

      def each_header(&block)
        @headers.each(&block)
      end

      def read_body
        raise ArgumentError, 'read_body needs a block' unless block_given?

        yield body unless body.nil? || body.empty?
      end
    end

    # What Puppet.runtime[:http] gives.
    class Client
      include Bunraku::PartialObject

      SIMPLE = [String, Symbol, Integer, Float, TrueClass, FalseClass].freeze

      def initialize(settings = {})
        Bunraku.unimplemented("an HTTP client with its own #{settings.keys.join(' and ')}") unless settings.empty?
      end

      def get(url, headers: {}, params: {}, options: {}, &block)
        perform(request('GET', url, headers, params), options, &block)
      end

      def head(url, headers: {}, params: {}, options: {})
        perform(request('HEAD', url, headers, params), options)
      end

      def delete(url, headers: {}, params: {}, options: {})
        perform(request('DELETE', url, headers, params), options)
      end

      def post(url, body, headers: {}, params: {}, options: {}, &block)
        perform(with_body(request('POST', url, headers, params), body), options, &block)
      end

      def put(url, body, headers: {}, params: {}, options: {})
        perform(with_body(request('PUT', url, headers, params), body), options)
      end

      # No connection outlasts its request, so there is nothing to close.
      def close; end

      private

      def request(verb, url, headers, params)
        raise ArgumentError, "the address of a request must be a URI, not a #{url.class}" unless url.is_a?(URI::Generic)

        given = headers.compact.to_h { |name, text| [name.to_s.downcase, text.to_s.strip] }
        usual = { 'accept' => '*/*', 'user-agent' => "Puppet/#{Puppet.version} (Bunraku)", 'x-puppet-version' => Puppet.version }
        { 'method' => verb, 'url' => url.to_s, 'headers' => usual.merge(given), 'query' => params.empty? ? nil : query(params) }
      end

      def with_body(request, body)
        raise ArgumentError, "the body of a #{request['method']} must be a string" unless body.is_a?(String)
        raise ArgumentError, "a #{request['method']} needs a Content-Type header" unless request['headers'].key?('content-type')

        request.merge('body' => body)
      end

      # Returns the names and values in pairs. An array repeats its name, and nil is left out.
      def query(params)
        params.flat_map do |name, given|
          (given.is_a?(Array) ? given : [given]).compact.map do |one|
            raise SerializationError, "a #{one.class} cannot be a parameter of a request" if SIMPLE.none? { |kind| one.is_a?(kind) }

            [name.to_s, one.to_s]
          end
        end
      end

      def perform(request, options)
        answer = Bunraku.call(:http!, request.merge(choices(options)), Bunraku.time_left)
        raise Timeout::Error, 'execution expired' if answer == 'timeout'

        response = Response.new(answer)
        yield response if block_given?
        response
      end

      def choices(options)
        Bunraku.unimplemented('the option ssl_context of an HTTP request') if options[:ssl_context]
        login = options[:basic_auth]
        {
          'login' => login && [login[:user].to_s, login[:password].to_s],
          'redirect_limit' => options.fetch(:redirect_limit, 10),
          'system_store' => options[:include_system_store] ? true : false
        }
      end
    end
  end

  # The services that Puppet.runtime holds.
  class Runtime
    include Bunraku::PartialObject

    def [](name)
      case name
      when :http then HTTP::Client.new
      when :facter then Facter
      else Bunraku.unimplemented("Puppet.runtime[#{name.inspect}]")
      end
    end
  end
end
