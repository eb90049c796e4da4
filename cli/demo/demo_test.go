package demo

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/cli"
)

func TestTheBillFallsAndNoServiceIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		err := Run(t.Context(), nil, cli.Streams{Out: &out})
		told := out.String()
		t.Log(told)
		require.NoError(t, err)

		bill := func(chapter string) float64 {
			row := regexp.MustCompile(`(?m)^` + chapter + ` +\d+ +([0-9.]+) `).FindStringSubmatch(told)
			require.NotNil(t, row, chapter)
			price, err := strconv.ParseFloat(row[1], 64)
			require.NoError(t, err)
			return price
		}
		require.Less(t, bill("Repack"), bill("Release"))
		require.Less(t, bill("Node rollout"), bill("Scale-up"))
		require.Len(t, regexp.MustCompile(`api [1-9]\d*, cache [1-9]\d*, checkout 1, web [1-9]\d*\n`).FindAllString(told, -1), 3)
		require.Contains(t, told, "No service was ever without a Ready pod.")
		require.Regexp(t, `(?s)3\. Repack.*\(Underutilized\), moving.*4\. Node rollout.*\(Drifted\), moving`, told)
	})
}

func TestAMomentWithoutAReadyPodIsReported(t *testing.T) {
	ready, pods := newAvailability(), map[string]*corev1.Pod{}
	for _, service := range services {
		pods[service] = &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": service}},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		ready.observe(nil, pods[service])
	}
	results := []result{{bill: 2, fewestReady: ready.restart()}}
	terminating := pods["checkout"].DeepCopy()
	terminating.DeletionTimestamp = new(metav1.Now())
	ready.observe(pods["checkout"], terminating)
	ready.observe(nil, pods["checkout"])
	ready.observe(pods["web"], pods["web"])
	results = append(results, result{bill: 3, fewestReady: ready.restart()})
	require.Contains(t, summarize(results), "from 2.0000 to 3.0000 USD/h (+50%). Without a Ready pod for a time: checkout.")
}
