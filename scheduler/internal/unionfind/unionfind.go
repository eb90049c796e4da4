// Package unionfind keeps numbers in disjoint sets.
package unionfind

// Sets holds the parent of each number.
type Sets []int

// New puts each number below size in a set of its own.
func New(size int) Sets {
	s := make(Sets, size)
	for i := range s {
		s[i] = i
	}
	return s
}

// Root returns the number that stands for the set of another.
func (s Sets) Root(i int) int {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

// Join merges the sets of two numbers.
func (s Sets) Join(a, b int) { s[s.Root(a)] = s.Root(b) }

// Group puts values together whose numbers are in one set. Groups and their values keep the order of the input.
func Group[T any](s Sets, values []T, number func(T) int) (groups [][]T) {
	byRoot := map[int]int{}
	for _, value := range values {
		root := s.Root(number(value))
		if _, known := byRoot[root]; !known {
			byRoot[root], groups = len(groups), append(groups, nil)
		}
		groups[byRoot[root]] = append(groups[byRoot[root]], value)
	}
	return groups
}
