package informers

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/sandbox"
)

// nodeServer cannot stream a list, and serves one node to a page.
type nodeServer struct {
	mutex   sync.Mutex
	nodes   []string
	missing bool
	lists   []metav1.ListOptions
	watcher *watch.FakeWatcher
}

func (s *nodeServer) List(_ context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.missing {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, "")
	}
	s.lists = append(s.lists, options)
	list := &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: "5"}}
	if i, _ := strconv.Atoi(options.Continue); i < len(s.nodes) {
		list.Items, list.Continue = []corev1.Node{*nodeAt(s.nodes[i], "1")}, strconv.Itoa(i+1)
		list.Items[0].Status.Images = []corev1.ContainerImage{{SizeBytes: 1}}
	}
	return list, nil
}

func (s *nodeServer) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case s.missing:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, "")
	case options.SendInitialEvents != nil:
		return nil, apierrors.NewBadRequest("sendInitialEvents is forbidden")
	}
	s.watcher = watch.NewFake()
	return s.watcher, nil
}

func (s *nodeServer) inform(t *testing.T, c *Cluster) <-chan struct{} {
	nodes := newInformer(c, "nodes", s, c.nodes, trimNode)
	nodes.optional = true
	return nodes.start(t.Context())
}

func (s *nodeServer) setMissing(missing bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.missing = missing; missing && s.watcher != nil {
		s.watcher.Stop()
	}
}

func TestAListThatCannotBeStreamedIsPagedConsistentAndTrimmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, server := emptyCluster(), &nodeServer{nodes: []string{"a", "b"}}
		<-server.inform(t, c)
		require.Len(t, c.Nodes(), 2)
		assert.Empty(t, c.NodeNamed("b").Node.Status.Images)
		assert.Zero(t, c.SteadySince(), "a refusal to stream is no outage")
		require.Len(t, server.lists, 3)
		for _, options := range server.lists {
			assert.Empty(t, options.ResourceVersion)
			assert.EqualValues(t, pageSize, options.Limit)
		}
	})
}

func TestAKindWhoseCRDIsMissingIsEmptyButIsNeverEmptied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, server := emptyCluster(), &nodeServer{nodes: []string{"a"}, missing: true}
		<-server.inform(t, c)
		time.Sleep(time.Hour)
		assert.Empty(t, c.Nodes())
		assert.Empty(t, c.StaleResources())

		server.setMissing(false)
		time.Sleep(time.Minute)
		assert.Len(t, c.Nodes(), 1)

		server.setMissing(true)
		time.Sleep(time.Hour)
		assert.Len(t, c.Nodes(), 1)
	})
}

func TestTheTransformIsIdempotent(t *testing.T) {
	c := emptyCluster()
	pods := newInformer[*corev1.PodList](c, "pods", nil, c.pods, c.parser.Pod)
	once, err := pods.transform(&corev1.Pod{ObjectMeta: versioned("a", "1")})
	require.NoError(t, err)
	twice, err := pods.transform(once)
	require.NoError(t, err)
	assert.Same(t, once, twice)
}

func TestAClaimThatCameAndWentDuringAGapInTheWatchIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, server := emptyCluster(), sandbox.New(sandbox.Options{})
		client := server.Client("joiner")
		clients, err := NewClients(client.Config())
		require.NoError(t, err)
		go c.Run(t.Context(), clients, func() {})
		synctest.Wait()
		assert.Zero(t, client.Counts()[sandbox.Call{Verb: "list", Resource: "pods"}], "the first list is streamed")

		client.LagWatches("", time.Hour)
		for _, name := range []string{"draft", "kept", "lost"} {
			draft := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
			draft.Spec.Requirements, draft.Spec.NodeClassRef = []v1.Requirement{}, v1.NodeClassRef{Group: "karpenter.k8s.aws", Kind: api.KindEC2NodeClass, Name: "a"}
			if c.AddDraft(draft); name == "draft" {
				continue
			}
			require.NoError(t, server.Create(draft.DeepCopy()))
			reply, err := clients.Custom(api.KindNodeClaim).Get(t.Context(), name, metav1.GetOptions{})
			require.NoError(t, err)
			c.ObserveClaim(reply)
		}
		require.NoError(t, server.Delete(sandbox.Get[*v1.NodeClaim](server, "", "lost")))
		time.Sleep(time.Minute)
		require.Len(t, c.Nodes(), 3, "a late watch is no proof that a claim has gone")

		server.Compact()
		client.DropWatches()
		time.Sleep(time.Minute)
		assert.Nil(t, c.Claim("lost"))
		assert.NotNil(t, c.Claim("kept"))
		assert.True(t, IsDraft(c.Claim("draft")))
	})
}
