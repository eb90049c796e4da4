// Package machine finds, tags and terminates the instances of one cluster.
package machine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"joiner.dev/joiner/api"
)

// Tag keys. All but the first are Karpenter's, whose IAM policy demands them.
const (
	TagLaunchID    = "joiner.dev/launch-id"
	TagClusterName = "eks:eks-cluster-name"
	tagOwnerPrefix = "kubernetes.io/cluster/"
	tagAutoMode    = "eks:kubernetes-node-pool-name"
)

// owned is the value of the cluster's tag on what Joiner may delete.
const owned = "owned"

// clusterTag returns the key of the tag that marks a cluster's resources.
func clusterTag(cluster string) string { return tagOwnerPrefix + cluster }

// ClassTags returns the tags of what is created for a node class.
func ClassTags(cluster string, class *api.NodeClass) map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, class.Spec.Tags)
	tags[clusterTag(cluster)], tags[TagClusterName] = owned, cluster
	if class.Kind == api.KindEC2NodeClass {
		tags[api.LabelEC2NodeClass] = class.Name
	}
	return tags
}

// Tags returns the tags of what is created for a pool.
func Tags(cluster string, pool *api.Pool) map[string]string {
	tags := ClassTags(cluster, pool.Class)
	tags[pool.Label()] = pool.Name
	if _, named := tags["Name"]; !named {
		tags["Name"] = cluster + "/" + pool.Name
	}
	return tags
}

// ValidateTags checks the tags that a user asks for.
func ValidateTags(tags map[string]string) error {
	// EC2 takes 50, and Joiner adds up to 6.
	const most = 44
	if len(tags) > most {
		return fmt.Errorf("there are %d, and at most %d fit beside Joiner's own", len(tags), most)
	}
	own := []string{TagLaunchID, TagClusterName, tagAutoMode, api.LabelNodePool, api.LabelProvisioner, api.LabelEC2NodeClass, "karpenter.sh/nodeclaim"}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		switch {
		case slices.Contains(own, key), strings.HasPrefix(key, tagOwnerPrefix), strings.HasPrefix(strings.ToLower(key), "aws:"):
			return fmt.Errorf("the key %q is reserved", key)
		case key == "" || len([]rune(key)) > 128 || len([]rune(tags[key])) > 256:
			return fmt.Errorf("%.40q needs a key of 1 to 128 characters and a value of at most 256", key)
		}
	}
	return nil
}

// managed reports whether an instance is this cluster's to manage.
func managed(cluster string, tags map[string]string) bool {
	_, inPool := api.Owner(tags)
	_, autoMode := tags[tagAutoMode]
	name, named := tags[TagClusterName]
	return inPool && !autoMode && tags[clusterTag(cluster)] == owned && (!named || name == cluster)
}
