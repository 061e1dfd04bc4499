package rubyregexp

import "testing"

const hostname = `\A(([a-zA-Z0-9]|[a-zA-Z0-9][a-zA-Z0-9\-]*[a-zA-Z0-9])\.)*([[:alnum:]]|[A-Za-z0-9][A-Za-z0-9\-]*[A-Za-z0-9])\z`

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		must(Compile(hostname, 0))
	}
}

func BenchmarkCompileAndFirstMatch(b *testing.B) {
	for b.Loop() {
		must(must(Compile(hostname, 0)).MatchString("web01.example.com"))
	}
}

func BenchmarkMatch(b *testing.B) {
	re := must(Compile(hostname, 0))
	for b.Loop() {
		must(re.MatchString("web01.example.com"))
	}
}
