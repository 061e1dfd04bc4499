package backupindex

import "container/heap"

// usage is the size of some entries, with each content counted once.
type usage struct {
	bytes int64
	// users is how many of the entries name each content.
	users map[string]int
}

func (u *usage) add(e Entry) {
	u.bytes += entryCost
	u.users[e.SHA256]++
	if u.users[e.SHA256] == 1 {
		u.bytes += e.Size
	}
}

func (u *usage) remove(e Entry) {
	u.bytes -= entryCost
	u.users[e.SHA256]--
	if u.users[e.SHA256] == 0 {
		u.bytes -= e.Size
	}
}

// share is one node's part of a bucket.
type share struct {
	usage
	// spare has the indexes of the entries that may be pruned, in the order in which they would be.
	spare []int
}

// shares divides a bucket among its nodes, so that a node with many backups pushes out only its own backups.
type shares struct {
	total  usage
	byNode map[string]*share
}

func newShares() *shares {
	return &shares{total: usage{users: map[string]int{}}, byNode: map[string]*share{}}
}

// add counts an entry, whose index among all entries is place. A node's entries are pruned in the order in which they were added.
func (s *shares) add(e Entry, place int, mayGo bool) {
	own := s.byNode[e.Node]
	if own == nil {
		own = &share{usage: usage{users: map[string]int{}}}
		s.byNode[e.Node] = own
	}
	s.total.add(e)
	own.add(e)
	if mayGo {
		own.spare = append(own.spare, place)
	}
}

// shrinkTo returns the indexes of the entries that must be pruned for the rest to fit.
func (s *shares) shrinkTo(size int64, entries []Entry) (removed []int) {
	var queue largestFirst
	for _, own := range s.byNode {
		if len(own.spare) > 0 {
			queue = append(queue, own)
		}
	}
	heap.Init(&queue)
	for s.total.bytes > size && len(queue) > 0 {
		largest := queue[0]
		place := largest.spare[0]
		largest.spare = largest.spare[1:]
		largest.remove(entries[place])
		s.total.remove(entries[place])
		removed = append(removed, place)
		if len(largest.spare) == 0 {
			heap.Pop(&queue)
		} else {
			heap.Fix(&queue, 0)
		}
	}
	return removed
}

// largestFirst is a heap of shares that have entries which may be pruned. Of two shares of equal size, the one with the
// older entry is first.
type largestFirst []*share

func (q largestFirst) Len() int      { return len(q) }
func (q largestFirst) Swap(i, j int) { q[i], q[j] = q[j], q[i] }

func (q largestFirst) Less(i, j int) bool {
	if q[i].bytes != q[j].bytes {
		return q[i].bytes > q[j].bytes
	}
	return q[i].spare[0] < q[j].spare[0]
}

func (q *largestFirst) Push(own any) { *q = append(*q, own.(*share)) }

func (q *largestFirst) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
