package ruby

// slabSize is how many values are allocated at once.
const slabSize = 32

// slab allocates small values in batches, which costs much less than one at a
// time. Nothing is ever reused: a batch is collected once all of it is garbage.
type slab[T any] struct{ free []T }

// take returns n zero values, with no room to append.
func (s *slab[T]) take(n int) []T {
	if n > slabSize/4 {
		return make([]T, n)
	}
	if n > len(s.free) {
		s.free = make([]T, slabSize)
	}
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}

// hold returns a pointer to a copy of v.
func (s *slab[T]) hold(v T) *T {
	held := &s.take(1)[0]
	*held = v
	return held
}

// heap is where a compile's templates get what they make most of.
type heap struct {
	objects slab[object]
	strs    slab[str]
	arrays  slab[array]
	envs    slab[env]
	origins slab[origin]
}
