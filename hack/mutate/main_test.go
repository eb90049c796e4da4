package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryMutationStillFitsTheSource(t *testing.T) {
	_, err := switchedSources("../..")
	require.NoError(t, err)
}
