package informers

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

// Key names a node in the wide sense: a claim with or without its Node, or a Node that has no claim.
// Exactly one field is set.
type Key struct {
	Claim string
	Node  string
}

func (k Key) String() string {
	if k.Claim != "" {
		return "nodeclaim/" + k.Claim
	}
	return "node/" + k.Node
}

// KeyOf returns the key of a node.
func KeyOf(node *scheduler.Node) Key {
	if node.Claim != nil {
		return Key{Claim: node.Claim.Name}
	}
	return Key{Node: node.Name}
}

// oldest returns the oldest of the named objects.
func oldest[T object](t *overlay[T], names map[string]struct{}) T {
	var found, none T
	for name := range names {
		if o := t.named(name); found == none || compareAge(o, found) < 0 {
			found = o
		}
	}
	return found
}

func compareAge(a, b metav1.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}

// pair returns a machine's oldest claim, with the Node that has registered for it or else its oldest.
// So no other Node can take a machine over by naming it.
func (c *Cluster) pair(providerID string) (*corev1.Node, *v1.NodeClaim) {
	if providerID == "" {
		return nil, nil
	}
	nodes, claim := c.nodesByMachine[providerID], oldest(c.claims, c.claimsByMachine[providerID])
	if claim != nil {
		if _, registered := nodes[claim.Status.NodeName]; registered {
			return c.nodes.named(claim.Status.NodeName), claim
		}
	}
	return oldest(c.nodes, nodes), claim
}

func (c *Cluster) keyOfNode(node *corev1.Node) Key {
	if paired, claim := c.pair(node.Spec.ProviderID); paired == node && claim != nil {
		return Key{Claim: claim.Name}
	}
	return Key{Node: node.Name}
}

// refresh sums a node up again if it is stale.
func (c *Cluster) refresh(key Key) *scheduler.Node {
	if _, stale := c.stale[key]; !stale {
		return c.built[key]
	}
	delete(c.stale, key)
	input := scheduler.NodeInput{Claim: c.claims.named(key.Claim), Node: c.nodes.named(key.Node)}
	if input.Claim != nil {
		if node, claim := c.pair(input.Claim.Status.ProviderID); claim == input.Claim {
			input.Node = node
		}
	} else if input.Node == nil || c.keyOfNode(input.Node) != key {
		delete(c.built, key)
		return nil
	}
	if input.Node != nil {
		name := input.Node.Name
		input.Pods, input.CSINode, input.Slices = slices.Clone(c.podsByNode[name]), c.csiNodes.named(name), c.slicesOf(name)
		for _, attachment := range slices.Sorted(maps.Keys(c.attachmentsByNode[name])) {
			input.Attachments = append(input.Attachments, c.attachments.named(attachment))
		}
	}
	c.built[key] = scheduler.NewNode(input)
	return c.built[key]
}

// Node returns the node under a key, or nil.
func (c *Cluster) Node(key Key) *scheduler.Node {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.refresh(key)
}

// NodeNamed returns the node whose Node has the name, or nil.
func (c *Cluster) NodeNamed(name string) *scheduler.Node {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if node := c.nodes.named(name); node != nil {
		return c.refresh(c.keyOfNode(node))
	}
	return nil
}

// Nodes returns all nodes, other owners' too, in no order.
func (c *Cluster) Nodes() []*scheduler.Node {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.allNodes()
}

func (c *Cluster) allNodes() []*scheduler.Node {
	for key := range c.stale {
		c.refresh(key)
	}
	return slices.AppendSeq(make([]*scheduler.Node, 0, len(c.built)), maps.Values(c.built))
}

// InMove returns the nodes that carry a move, and the replacements that are held for it.
func (c *Cluster) InMove(id string) (nodes, replacements []*scheduler.Node) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for name := range c.nodesByMove[id] {
		nodes = append(nodes, c.refresh(c.keyOfNode(c.nodes.named(name))))
	}
	for name := range c.claimsByMove[id] {
		replacements = append(replacements, c.refresh(Key{Claim: name}))
	}
	return nodes, replacements
}

// NodeOfMachine returns the node that a machine belongs to, or nil.
func (c *Cluster) NodeOfMachine(providerID string) *scheduler.Node {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch node, claim := c.pair(providerID); {
	case claim != nil:
		return c.refresh(Key{Claim: claim.Name})
	case node != nil:
		return c.refresh(Key{Node: node.Name})
	default:
		return nil
	}
}

// ProviderID returns the known provider ID whose last segment is machineID, or "".
func (c *Cluster) ProviderID(machineID string) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, known := range []index{c.claimsByMachine, c.nodesByMachine} {
		for providerID := range known {
			if machineID != "" && strings.HasSuffix(providerID, "/"+machineID) {
				return providerID
			}
		}
	}
	return ""
}

// Claim returns a claim, or nil.
func (c *Cluster) Claim(name string) *v1.NodeClaim {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.claims.named(name)
}

// Unlaunched returns the claims that have no machine yet, oldest first.
func (c *Cluster) Unlaunched() []*v1.NodeClaim {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var claims []*v1.NodeClaim
	for name := range c.claimsByMachine[""] {
		claims = append(claims, c.claims.named(name))
	}
	slices.SortFunc(claims, func(a, b *v1.NodeClaim) int { return compareAge(a, b) })
	return claims
}

// PodsChanged returns when a pod last came to the named Node or left it, or was first seen there. It is
// zero for a cluster that is not watched.
func (c *Cluster) PodsChanged(name string) time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.podsChanged[name]
}
