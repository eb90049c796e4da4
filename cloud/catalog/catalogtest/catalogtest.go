// Package catalogtest has a catalog that keeps tests fast.
package catalogtest

import (
	"regexp"
	"slices"
	"sync"

	"joiner.dev/joiner/cloud/catalog"
)

var families = regexp.MustCompile(`^([cmr](5a?|6[ig]d?|6a|7[iag]|7i-flex|8g)|t3a?|t4g|g4dn|g4ad|g5|g6|p4d|p5|inf2|trn1)$`)

// Common returns the common families of the built-in catalog, from 2 CPUs and 2 GiB up.
var Common = sync.OnceValue(func() *catalog.Catalog {
	return catalog.FromTable(slices.DeleteFunc(slices.Clone(catalog.Table()), func(row catalog.Row) bool {
		return !families.MatchString(row.Family) || row.CPUs < 2 || row.MemoryMiB < 2048
	}))
})
