package collections_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

const callsPerFamily = 150

// family is receivers, and calls that they all know. Both lists are split at " ; " and at line ends.
// In a call, I stands for an index, N for a count, V for a value, R for a range, A for an array, H for a hash and B for a block.
type family struct{ name, receivers, calls string }

const (
	arrays = `[] ; [1] ; [3, 1, 2] ; [1, 2, 2, 1, 0, 5] ; %w[b a cc a] ; [1, nil, "a", :a, 2.0] ; [[1, 2], [:a, 4], [1, 3]]
		[1, [2, [3, [nil]]], []] ; [0.1, 0.2, 3, 0.3] ; [2, 1].freeze ; [].freeze ; (1..20).map { |n| n % 7 } ; [1, 1.0, 1]`
	hashes = `{} ; { a: 1, b: 2 } ; { "a" => nil, 1 => [1, 2], nil => 1 } ; { 1 => 2, 2 => 1, 3 => 1 } ; { a: 1 }.freeze
		Hash.new(7).update(1 => { a: 2 }) ; Hash.new { |h, k| h[k] = [k] }.update(a: 0) ; (0..11).to_h { |n| [n, n % 3] }`
	ranges = `(0..2) ; (1...3) ; (1..-1) ; (-2..-1) ; (2..1) ; (1...1) ; (-9..1) ; (3..8) ; (0...-1)`
	others = `[1, 2].each_with_index ; [3, 1, 2].each ; { a: 1 }.each ; Enumerator.new { |y| y.yield; y.yield(1, 2); y.yield(3) }
		Set[2, 1, 3] ; Struct.new(:a, :b).new(2, 1) ; 4.times ; (1..7).step(3) ; ("a".."d")`

	enumerableCalls = `all? B ; all?(V) ; any? B ; any?(Integer) ; none? B ; one? B ; count B ; count(V) ; select B ; reject B
		compact ; uniq B ; take(N) ; drop(N) ; take_while B ; drop_while B ; find_index B ; find_index(V) ; zip(A) B ; zip(A, A)
		sum B ; sum(V) ; sort B ; sort { |a, b| b <=> a } ; min B ; max B ; min(N) ; max(N) ; minmax B ; find B ; find_all B
		include?(V) ; first ; first(N) ; grep(V) B ; grep_v(1..2) ; to_a ; to_h B ; map B ; flat_map B ; filter_map B
		inject(:+) ; inject(V, :+) ; inject { |a, b| [a, b] } ; each_with_index B ; each_with_object([]) B ; each_entry B
		reverse_each B ; cycle(N) B ; group_by B ; partition B ; tally ; each_slice(N) B ; each_cons(N) B ; chunk B
		chunk_while { |a, b| a == b } ; slice_when B ; slice_before(V) ; slice_after B ; sort_by B ; min_by B ; max_by B
		max_by(N) B ; minmax_by B ; to_set ; each B ; map.with_index(N) B ; select.with_index B ; each_with_index.map B`
)

func families() []family {
	return []family{
		{"Enumerable of arrays", arrays, enumerableCalls},
		{"Enumerable of others", strings.Join([]string{hashes, ranges, others, others}, "\n"), enumerableCalls},
		{"Array", arrays, `[](I) ; [](I, N) ; [](R) ; [](V) ; []=(I, V) ; []=(I, N, A) ; []=(R, V) ; slice!(I) ; slice!(I, N) ; slice!(R)
			at(I) ; dig(I, I) ; fetch(I) B ; fetch(I, V) ; last ; last(N) ; values_at(I, R) ; insert(I, V, V) ; delete_at(I)
			fill(V) ; fill(V, I) ; fill(V, I, N) ; fill(V, R) ; fill(I) B ; push(V, V) ; unshift(V, V) ; pop ; pop(N) ; shift ; shift(N)
			concat(A, r) ; clear ; replace(A) ; map! B ; delete(V) B ; select! B ; reject! B ; keep_if B ; delete_if B ; compact!
			uniq! B ; sort! B ; sort_by! B ; reverse ; reverse! ; rotate(I) ; rotate!(I) ; -(A) ; &(A) ; |(A) ; +(A) ; +(V) ; *(N) ; *(V)
			difference(A, A) ; union(A, A) ; intersection(A, A) ; intersect?(A) ; flatten ; flatten(I) ; flatten!(I) ; transpose
			product(A) ; first(4).combination(N) ; first(4).permutation(N) ; first(3).repeated_combination(N)
			first(3).repeated_permutation(N) ; join ; join(V) ; ==(A) ; eql?(A) ; <=>(A) ; index(V) ; rindex(V) ; rindex B ; assoc(V)
			rassoc(V) ; bsearch B ; each_index B ; shuffle(random: Random.new(3)) ; sample(N, random: Random.new(4))
			sample(12, random: Random.new(5)) ; sample(random: Random.new(6))`},
		{"Hash", hashes, `[](V) ; dig(V, V) ; key?(V) ; fetch(V) B ; fetch(V, V) ; fetch_values(V, V) B ; values_at(V, V) ; slice(V, V)
			except(V, V) ; value?(V) ; key(V) ; assoc(V) ; rassoc(V) ; each_pair B ; each_key B ; each_value B ; keys ; values ; invert
			flatten ; flatten(I) ; ==(H) ; eql?(H) ; <=(H) ; <(H) ; >(H) ; >=(V) ; store(V, V) ; delete(V) B ; shift ; clear ; replace(H)
			update(H) B ; merge(H, H) B ; merge(V) ; merge(H).default ; select B ; reject B ; select! B ; reject! B ; keep_if B
			delete_if B ; compact ; compact.default ; compact! ; transform_values B ; transform_values! B ; transform_keys B
			transform_keys(H) B ; transform_keys! B ; transform_keys!(H) ; default(V) ; to_h B ; any? B ; to_proc.call(V) ; rehash`},
		{"Range", ranges + ` ; (1..) ; (..3) ; (1.0..2.5) ; (1...3.0) ; (0.5...2) ; ("a".."e") ; ("8"..."11") ; (:a..:c) ; (nil..nil)`,
			`first ; first(N) ; last ; last(N) ; min ; max ; min(N) ; max(N) ; minmax ; size ; count ; include?(V) ; cover?(V) ; ===(V)
			cover?(R) ; ==(R) ; to_s ; step(N).first(5) ; step(0.7).first(9) ; step(N).size ; step(N) { |x| seen << x; break if seen[5] }`},
		{"Set", `Set[] ; Set[1, 2] ; Set[2, "a", nil, 1] ; Set[1].freeze`, `add(V) ; add?(V) ; delete(V) ; delete?(V) ; include?(V) ; merge(A)
			subtract(A) ; |(A) ; &(A) ; &(A.to_set) ; -(A) ; ^(A) ; |(V) ; <=(A.to_set) ; >(A.to_set) ; <=>(A.to_set) ; ==(A.to_set) ; <(V)
			intersect?(A) ; disjoint?(A.to_set) ; replace(A) ; map! B ; select! B ; reject! B ; delete_if B ; keep_if B ; join("-") ; dup.add(V)`},
		{"Lazy", `[1, nil, 2, 2].lazy ; (1..5).lazy ; { a: 1, b: 2 }.lazy ; %w[a b].each_with_index.lazy ; (1..).lazy.take(4)`,
			`map B ; select B ; reject B ; filter_map B ; flat_map B ; take_while B ; drop_while B ; take(N) ; drop(N) ; grep(V) B ; uniq B
			compact ; with_index(N) B ; with_index.map B ; each_with_index B ; select B.map B ; map B.first(N) ; eager ; each_slice(N) ; each B`},
	}
}

func choices() map[rune]string {
	return map[rune]string{
		'I': `0 ; 1 ; 2 ; 3 ; -1 ; -2 ; -4 ; 7 ; -9 ; 1.5`,
		'N': `0 ; 1 ; 2 ; 2 ; 3 ; 7 ; -1`,
		'V': `1 ; 2 ; 0 ; nil ; "a" ; :a ; 2.0 ; [1, 2] ; "10"`,
		'R': ranges + ` ; (1..) ; (..1)`,
		'A': arrays,
		'H': hashes,
		'B': `{ |x| seen << x; x } ; { |x, y| seen << [x, y]; y } ; { |*x| seen << x; seen.size.odd? } ; { |x| x.to_s.size } ; { nil }
			{ |x| [x, 1] } ; { |x| seen << x; break 9 if seen[2]; seen.size == 2 } ; { |x| x == 1 } ; .itself ; .itself`,
	}
}

func pick(random *rand.Rand, list string) string {
	items := strings.Split(strings.ReplaceAll(list, "\n", " ; "), " ; ")
	return strings.TrimSpace(items[random.IntN(len(items))])
}

// fillIn replaces each capital letter that stands alone.
func fillIn(random *rand.Rand, call string) string {
	var text strings.Builder
	for i, letter := range call {
		list, isPlaceholder := choices()[letter]
		if isPlaceholder && (i+1 == len(call) || strings.ContainsRune("),.", rune(call[i+1]))) {
			text.WriteString(pick(random, list))
		} else {
			text.WriteRune(letter)
		}
	}
	return text.String()
}

// script shows the result of a call, what became of the receiver, and what the block was given.
const script = `seen = []
r = %s
result = r.%s
same = result.equal?(r) unless r.is_a?(Range)
result = [result.class, result.first(30)] if result.is_a?(Enumerator)
[result, same, r.is_a?(Enumerator) || r, seen]`

func TestGeneratedCallsAgreeWithRuby(t *testing.T) {
	library := vm.NewLibrary(core.Definitions()...)
	for i, f := range families() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, uint64(i)))
			snippets := make([]string, callsPerFamily)
			for i := range snippets {
				snippets[i] = fmt.Sprintf(script, pick(random, f.receivers), fillIn(random, pick(random, f.calls)))
			}
			rubytest.Compare(t, library, snippets, 0.1)
		})
	}
}
