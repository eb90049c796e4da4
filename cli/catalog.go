package cli

import "joiner.dev/joiner/cloud/catalog"

// LoadCatalog reads the value of a --catalog flag. An empty one gives the built-in catalog.
func LoadCatalog(path string) (*catalog.Catalog, error) {
	if path == "" {
		return catalog.Builtin(), nil
	}
	loaded, err := catalog.Load(path)
	if err != nil {
		return nil, UsageError{err}
	}
	return loaded, nil
}
