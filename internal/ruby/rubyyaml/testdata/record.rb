# Records what Ruby's to_yaml writes, for dump_test.go: ruby record.rb > dumps.json
require 'json'
require 'yaml'

TEXTS = [
  '', ' ', 'a', 'y', 'n', 'Y', 'yes', 'No', 'null', '~', 'true', '1', '1.5', '1e3', '0644', '0888', '0x1F', '1_000', '12:30',
  '2024-01-31', '1.2.3', '10.0.0.1', '::1', ':a', '/etc/x', '-x', '- x', '*.conf', 'a: b', 'a:b', 'a #b', 'a#b', 'a ', ' a',
  '"q"', 'say "q"', "it's", "'", '<<', '=', '%{x}', '$a', '@a', 'é', '日本', '😀', "a\tb", "a\n", "a\nb", "a\nb\n", "a\n\n",
  "\n", "\na", " a\nb", "a \nb", "a\r\nb", "a\nb\n\n", "\e[0m", "a\\b", '[a]', 'a[0]', 'a,b', '---', '?', '? a', 'a:', '_x',
  "a\n\tb", 'word ' * 30 + 'end', '/word ' * 30, 'x' * 130, 'a: ' + 'word ' * 30 + 'end', "word " * 30 + "end\nnext"
].freeze
SCALARS = (TEXTS + [nil, true, false, 0, -5, 1.0, 1e20, 1.5e-7]).freeze

random = Random.new(1)
tree = lambda do |depth|
  case depth.zero? ? 0 : random.rand(4)
  when 0, 1 then SCALARS.sample(random: random).dup
  when 2 then Array.new(random.rand(4)) { tree.call(depth - 1) }
  else Array.new(random.rand(4)) { [TEXTS.sample(random: random).dup, tree.call(depth - 1)] }.to_h
  end
end

values = SCALARS.flat_map { |v| [v, [v], { 'k' => v }] } + TEXTS.map { |v| { v => 1 } } + [[], {}]
values += Array.new(60) { { 'top' => tree.call(4), 'list' => [tree.call(3)] } }
cases = values.map { |v| [v, {}] }
cases += values.last(12).flat_map { |v| [[v, { indentation: 4 }], [v, { line_width: -1 }], [v, { line_width: 40 }]] }
puts "[\n#{cases.map { |v, options| JSON.generate([v, options, v.to_yaml(options)]) }.join(",\n")}\n]"
