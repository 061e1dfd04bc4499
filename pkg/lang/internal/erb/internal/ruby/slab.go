package ruby

const (
	// slabSize is how many values are allocated at once.
	slabSize = 32
	// batchedSteps bounds the garbage that batches can hold. The dead values of one batch
	// point into the one before, so a loop would otherwise keep all that it ever made.
	batchedSteps = 1_000_000
)

// slab allocates small values in batches, which costs much less than one at a
// time. Nothing is ever reused: a batch is collected once all of it is garbage.
type slab[T any] struct {
	free []T
	// retired is set once it is to allocate one at a time.
	retired bool
}

// take returns n zero values, with no room to append.
func (s *slab[T]) take(n int) []T {
	if n > slabSize/4 || s.retired {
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

func (s *slab[T]) retire() { s.free, s.retired = nil, true }

// heap is where a compile's templates get what they make most of.
type heap struct {
	objects slab[object]
	strs    slab[str]
	arrays  slab[array]
	envs    slab[env]
	origins slab[origin]
	// age is how many steps the templates have taken.
	age int
}

func (h *heap) growOlder(steps int) {
	if h.age += steps; h.age > batchedSteps {
		h.objects.retire()
		h.strs.retire()
		h.arrays.retire()
		h.envs.retire()
		h.origins.retire()
	}
}
