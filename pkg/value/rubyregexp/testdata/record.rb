# Writes Ruby's answers for every pattern on every subject: ruby -W0 record.rb > answers.jsonl
require 'json'

PATTERNS = <<'END'.lines(chomp: true)

a
ab|b
^
$
^$
^.*$
\A\w+\z
\w+\Z
\b
\B.
\w+
\W+
\d+|\s+
\h+\H
\R
a\Kb
\G.
.
(?m).+
(?i)AB|É
a(?i)B|C
(?i:a)(?-i:b)
(?i)[^a-c]+
(?i)\W
(?x) a  b # c
(?x)[ ]a +
a(?#no\)te)b
(a)|(b)
(a)(b)?
(?<x>a)(b)
(?<x>a)|(?<x>b)\k<x>
(?'x'.)\k'x'
(.)\1
(?i)(.)\1
(.)\k<-1>
(x)?\1b
\101|\x62|\u0063|\u{e9}
\xC3\xA9
\u{61 62}
\cJ|\e|\0
a++a
a*+
(?>a*)b
a*?
a+?b
a??
b*
a**
a{2}
a{,2}
a{1,}
a{1,2}?
a{2}?
a{1,2}+
a{,}
a{
{
a{1,100}
(a){0}b
(a*)*
(a|b)*
(?:(a)|b)+
(|a)+
a(?=b)
a(?!b)
(?<=a)b
(?<!a|bc)b
[]a]
[^]a]
[a-]
[-a]
[\w-]+
[a-c-e]+
[a-z&&[^b]]+
[[:digit:][x]]
[[:alpha:]]+
[[:^alpha:]]+
[[:upper:]][[:lower:]]
[[:punct:]]+
[[:space:]]
[[:graph:]]+
[[:alnum:]-_]+
[:alpha:]
[\b\n]
[^\s\S]
[\d.]+
[\x00-\x2f]
\p{L}+
\P{Alnum}
\p{^Lower}
\p{Greek}
\/\-\.\y
,
(,)\s*
\s*
😀|[😀-😎]
(
a)
[a
[]
[b-a]
[\w-a]
*a
{1}
a{100001}
\1
(?<x>a)\1
\k<x>
(?<1>a)
(?z)
\p{Nope}
\xff
\u12
END
SUBJECTS = ['', 'a', 'ab', 'aaab', 'abab', 'aAbBcC', 'bb', "one\ntwo\n", "\n\n", "a\r\nb", 'a, b,,c,,', 'é É ab αβ 😀',
            'a{,} a{ ]-x_', '10.1.2.3 ٣ fF09g', '$+<=>^`|~ /-.y', " aa\t"].freeze
TEMPLATE = '<\0|\1|\&|\`|\\\'|\+|\\\\|\q>'

puts JSON.generate(subjects: SUBJECTS, template: TEMPLATE)
PATTERNS.each do |source|
  re = Regexp.new(source)
  answers = SUBJECTS.map do |s|
    [re.match(s)&.to_a, s.gsub(re, '<\0>'), s.sub(re, TEMPLATE), s.split(re), s.split(re, -1), s.split(re, 2)]
  end
  puts JSON.generate(source: source, answers: answers)
rescue RegexpError
  puts JSON.generate(source: source)
end
