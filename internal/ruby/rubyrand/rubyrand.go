// Package rubyrand gives the numbers that Ruby's Random gives for a seed, bit for
// bit. It is the Mersenne Twister MT19937, and of no use for secrets.
package rubyrand

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
)

// These are the parameters n and m of MT19937. The other numbers in this file that seed, twist and temper
// the state are fixed by that algorithm too.
const (
	stateWords = 624
	twistShift = 397
)

// Random is one sequence of numbers. It is not safe for concurrent use.
type Random struct {
	state [stateWords]uint32
	next  int
}

// New is Random.new(seed). The sign of the seed does not count.
func New(seed *big.Int) *Random {
	// The key is the seed in words of 32 bits, the lowest first.
	var key []uint32
	for i, b := range seed.Bytes() {
		fromEnd := (seed.BitLen()+7)/8 - 1 - i
		if key == nil {
			key = make([]uint32, fromEnd/4+1)
		}
		key[fromEnd/4] |= uint32(b) << (8 * (fromEnd % 4))
	}
	if last := len(key) - 1; last > 0 && key[last] == 1 {
		// Ruby takes a top word of 1 for a guard of leading zeros.
		key = key[:last]
	}
	r := &Random{}
	if len(key) <= 1 {
		// A seed of zero has no words, so the append supplies one.
		r.fill(append(key, 0)[0])
	} else {
		r.fill(19650218)
		r.mix(key)
	}
	return r
}

// fill initializes the state from a seed of one word.
func (r *Random) fill(seed uint32) {
	r.state[0] = seed
	for i := uint32(1); i < stateWords; i++ {
		seed = 1812433253*spread(seed) + i
		r.state[i] = seed
	}
}

func spread(word uint32) uint32 { return word ^ word>>30 }

// mix stirs a seed of several words into the state.
func (r *Random) mix(key []uint32) {
	i := uint32(1)
	k := 0
	previous := r.state[0]
	for range max(stateWords, len(key)) {
		previous = (r.state[i] ^ spread(previous)*1664525) + key[k] + uint32(k)
		r.state[i] = previous
		i = nextIndex(i)
		k++
		if k == len(key) {
			k = 0
		}
	}
	for range stateWords - 1 {
		previous = (r.state[i] ^ spread(previous)*1566083941) - i
		r.state[i] = previous
		i = nextIndex(i)
	}
	r.state[0] = 1 << 31
}

// nextIndex returns the index after i. It wraps around to 1, because seeding skips the first word.
func nextIndex(i uint32) uint32 {
	if i == stateWords-1 {
		return 1
	}
	return i + 1
}

// word returns the next 32 random bits.
func (r *Random) word() uint32 {
	i := r.next
	r.next = (i + 1) % stateWords
	joined := r.state[i]&(1<<31) | r.state[r.next]&^(1<<31)
	y := r.state[(i+twistShift)%stateWords] ^ joined>>1 ^ (joined&1)*0x9908b0df
	r.state[i] = y
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// Below is rand(n): an integer from 0 to n-1, for an n of at least 1.
func (r *Random) Below(n int64) int64 {
	limit := uint64(n - 1)
	mask := uint64(1)<<bits.Len64(limit) - 1
	// Numbers of as many bits as the limit has are drawn until one is small enough.
	for limit > 0 {
		var candidate uint64
		if mask > math.MaxUint32 {
			candidate = uint64(r.word()) << 32 & mask
			if candidate > limit {
				continue
			}
		}
		candidate = (candidate | uint64(r.word())) & mask
		if candidate <= limit {
			return int64(candidate)
		}
	}
	return 0
}

// BigBelow is Below for an n of any size. It draws the highest word first, and starts again as soon as it is over the limit.
func (r *Random) BigBelow(n *big.Int) *big.Int {
	limit := new(big.Int).Sub(n, big.NewInt(1))
	words := (limit.BitLen() + 31) / 32
	most := limit.FillBytes(make([]byte, 4*words))
	drawn := make([]byte, 0, len(most))
	for len(drawn) < len(most) {
		word := r.word()
		if len(drawn) == 0 {
			word &= math.MaxUint32 >> (32*words - limit.BitLen())
		}
		drawn = binary.BigEndian.AppendUint32(drawn, word)
		if bytes.Compare(drawn, most[:len(drawn)]) > 0 {
			drawn = drawn[:0]
		}
	}
	return new(big.Int).SetBytes(drawn)
}

// Float is rand without an argument: at least 0, and below 1.
func (r *Random) Float() float64 {
	// A float holds 53 bits, of which one word gives 27 and the next 26.
	high := uint64(r.word() >> 5)
	low := uint64(r.word() >> 6)
	return float64(high<<26|low) / (1 << 53)
}

// InclusiveFloat is rand(0.0..1.0).
func (r *Random) InclusiveFloat() float64 {
	high := uint64(r.word())
	low := uint64(r.word())
	scaled, _ := bits.Mul64(high<<32|low, 1<<53+1)
	return float64(scaled) / (1 << 53)
}

// Bytes is Random#bytes.
func (r *Random) Bytes(count int) []byte {
	drawn := make([]byte, 0, count+3)
	for len(drawn) < count {
		drawn = binary.LittleEndian.AppendUint32(drawn, r.word())
	}
	return drawn[:count]
}
