// Package deploy embeds the CRDs and the install manifest, so that the binary knows those that it was built for.
package deploy

import (
	"embed"
	"io"
	"io/fs"
)

//go:embed crds/*.yaml
var crds embed.FS

// Manifest installs Joiner. Its roles are the permissions that the daemon needs.
//
//go:embed joiner.yaml
var Manifest string

// WriteCRDs writes all CRDs as one YAML stream.
func WriteCRDs(out io.Writer) error {
	names, err := fs.Glob(crds, "crds/*.yaml")
	if err != nil {
		return err
	}
	for _, name := range names {
		text, err := crds.ReadFile(name)
		if err != nil {
			return err
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	return nil
}
