package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryMutationStillFitsTheSource(t *testing.T) {
	for _, m := range mutations {
		_, err := m.apply("../..")
		assert.NoError(t, err, m.name)
	}
}
