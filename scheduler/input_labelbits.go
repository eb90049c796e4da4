package scheduler

import (
	"hash/crc32"

	corev1 "k8s.io/api/core/v1"
)

// labelBits is a Bloom filter of labels and controllers, with a bit for each in both of its halves. A plan for a few
// pods uses it to pass over nearly all bound pods without reading them.
type labelBits uint64

// anyPod is set for every pod.
const anyPod labelBits = 1<<32 | 1

func labelBit(key, value string) labelBits {
	hash := crc32.ChecksumIEEE([]byte(key + "=" + value))
	return 1<<(33+hash%31) | 1<<(1+hash/31%31)
}

// mayShare is false only if the two filters have no label or controller in common.
func (b labelBits) mayShare(other labelBits) bool {
	both := b & other
	return both>>32 != 0 && uint32(both) != 0
}

func (c controllerID) bit() labelBits { return labelBit(c.kind, c.name) }

func (m *podMeta) labelBits() labelBits {
	bits := anyPod | m.controller().bit()
	for key, value := range m.labels {
		bits |= labelBit(key, value)
	}
	return bits
}

// antiAffinityBits has a label of each pod that the shape's required anti-affinity selects. A term on a wider key than the
// hostname always counts, because its key also decides how offers are grouped.
func (s *Shape) antiAffinityBits() (bits labelBits) {
	for _, term := range s.antiAffinity {
		if len(term.required) == 0 || term.topologyKey != corev1.LabelHostname {
			return anyPod
		}
		bits |= term.required[len(term.required)-1].bits
	}
	return bits
}
