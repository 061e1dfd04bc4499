# Writes Ruby's answers, null for an error: ruby -W0 record.rb > answers.json
require 'date'
require 'json'

def table(name, inputs)
  inputs.map do |input|
    answer = begin yield(*input).to_s rescue nil end
    JSON.generate([name, answer, *input])
  end
end

FLAGS = ['', '8', '-8', '08', '+', ' ', '#', '#010', '.0', '.2', '+9.4', '#.6'].freeze
def formats(verbs) = FLAGS.product(verbs.chars).map { |flags, verb| "%#{flags}#{verb}" }

TIME = Time.at(1_609_646_767, 12_345_678, :nsec, in: '-03:30')
TEXTS = ['', '12', ' -12 ', '1_000', '1__0', '010', '08', '0x1F', '0b11', '0o7', '0x', '1.5', '.5', '5.', '1e3', '1e', '-1.5E-2x', '- 1', 'x'].freeze
lines = table('sprintf', formats('dXob').product([0, 255, -5, -256])) { |*args| sprintf(*args) } +
        table('sprintf', formats('fegA').product([0.0, -1234.5, 2.675, 1e-5])) { |*args| sprintf(*args) } +
        table('sprintf', %w[%s %-5s| %5.1s %p %c %d %.1f %05s].product(['éa', 65, 3.9, nil, [1, 'a'], '0x1f', 1e20])) { |*args| sprintf(*args) } +
        table('sprintf', ['%.2f'].product([5.015, 5.025, 1.005, 0.125, 0.285, 8.345, 0.005, 0.015, 1234.565, 9.995, 2**62 + 1])) { |*args| sprintf(*args) } +
        table('sprintf', ['%2$s %1$s', '%*d', '%-*d|', '%.*f', '%1$s %s', '%s %s %s', '%%', '%', '%z', '%5%', "%\n"].product([4], [7])) { |*args| sprintf(*args) } +
        table('sprintf', ['%<a>03d', '%{a}x', '%5{a}', '%-4<a>d|', '%<b>d'].product([{ a: 1 }])) { |*args| sprintf(*args) } +
        table('strftime', ['', '-', '_', '^', '#', '10', '03'].product([*'a'..'z', *'A'..'Z', ':z', '::z', '%', 'Ey']).map { |f| ["%#{f.join}"] }) { |f| TIME.strftime(f) } +
        table('Integer', TEXTS.product([0, 10, 16])) { |text, base| Integer(text, base) } +
        table('Float', TEXTS.product) { |text| Float(text) } +
        table('to_f', TEXTS.product) { |text| text.to_f } +
        table('case', ['', 'éÉ ßx', 'ßa', 'ǆİ', 'ΑΣ ﬁ'].product) { |text| [text.upcase, text.downcase, text.capitalize].join('|') } +
        table('trim', ['', "\0 a\t\0", "a\r\n", "a\n\r", "é\n\n", 'aé'].product) { |text| [text.strip, text.chomp, text.chop].join('|') } +
        table('strptime', [['2021-03-04T05:06:07.5 CET', '%FT%T.%N %Z'], ['20210304 5pm', '%Y%m%d %I%p'], ['Thu,  4 mar 69 -0530', '%a, %e %b %y %z'],
                           ['2021-13-01', '%F'], ['2021-03-04x', '%Y-%m-%d'], ['2021-03-04 UTC+2', '%F %Z'], ['2021-03-04T01:02:03Z', '%FT%T %Z']]) do |text, format|
          raise if DateTime._strptime(text, format).key?(:leftover)

          DateTime.strptime(text, format).to_time.utc.strftime('%F %T.%N')
        end
puts "[\n#{lines.join(",\n")}\n]"
