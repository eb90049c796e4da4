package cli

import (
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sizing"
)

// LoadCatalog reads the value of a --catalog flag. An empty one gives the built-in catalog, sized
// with the overhead.
func LoadCatalog(path string, overhead sizing.Overhead) (*catalog.Catalog, error) {
	if err := overhead.Validate(); err != nil {
		return nil, UsageError{err}
	}
	if path == "" {
		return catalog.Builtin().With(overhead), nil
	}
	loaded, err := catalog.Load(path)
	if err != nil {
		return nil, UsageError{err}
	}
	return loaded, nil
}
