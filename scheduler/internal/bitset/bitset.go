// Package bitset has sets of small numbers. Sets that are combined must have been made for the same size.
package bitset

import "math/bits"

// Set is a set of the numbers below some size. The nil Set is empty.
type Set []uint64

// New returns an empty set.
func New(size int) Set { return make(Set, (size+63)/64) }

// Full returns the set of all numbers below size.
func Full(size int) Set {
	s := New(size)
	for i := range s {
		s[i] = ^uint64(0)
	}
	if rest := size % 64; rest != 0 {
		s[len(s)-1] = 1<<rest - 1
	}
	return s
}

// Add adds a number.
func (s Set) Add(i int) { s[i/64] |= 1 << (i % 64) }

// Has reports whether a number is in the set.
func (s Set) Has(i int) bool { return i/64 < len(s) && s[i/64]&(1<<(i%64)) != 0 }

// Intersect drops the numbers that the other set lacks.
func (s Set) Intersect(other Set) {
	for i := range s {
		s[i] &= other[i]
	}
}

// AddAll adds the numbers of the other set.
func (s Set) AddAll(other Set) {
	for i := range s {
		s[i] |= other[i]
	}
}

// Overlaps reports whether some number is in both sets.
func (s Set) Overlaps(other Set) bool {
	for i := range min(len(s), len(other)) {
		if s[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

// Count returns how many numbers the set has.
func (s Set) Count() (total int) {
	for _, word := range s {
		total += bits.OnesCount64(word)
	}
	return total
}
