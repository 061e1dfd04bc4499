# Records Ruby's answer to each line of expressions.txt: ruby -EUTF-8 record.rb > answers.txt
%w[base64 cgi digest erb ipaddr json set shellwords time uri yaml].each { |name| require name }
$VERBOSE = nil
File.foreach(File.join(__dir__, 'expressions.txt'), chomp: true) do |line|
  puts ERB.new("<%= begin; (#{line}).inspect; rescue => error; error.class; end %>").result
end
