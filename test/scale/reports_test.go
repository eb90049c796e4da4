package scale

import (
	"net/http/httptest"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkReports runs the built binary against 5,000 nodes and 150,000 pods, with the load as it was bought for and
// halved. The API server makes its objects up on the same cores, so the command's own CPU time is reported too.
func BenchmarkReports(b *testing.B) {
	for load, cpu := range map[string]string{"full": "560m", "halved": "280m"} {
		_, cluster := newLargeCluster(b, 5000, cpu)
		kube := httptest.NewServer(cluster)
		binary, kubeconfig := build(b, kube.URL)
		for _, command := range []string{"plan", "plan -o html", "cost --by workload", "explain nodes"} {
			b.Run(load+"/"+command, func(b *testing.B) {
				for b.Loop() {
					run := exec.Command(binary, append(strings.Fields(command), "--kubeconfig", kubeconfig)...)
					// The benchmark's own settings for the garbage collector are not the user's.
					run.Env = []string{}
					output, err := run.CombinedOutput()
					require.NoError(b, err, "%s", output[max(0, len(output)-2000):])
					b.ReportMetric((run.ProcessState.UserTime() + run.ProcessState.SystemTime()).Seconds(), "CPU-s")
					b.ReportMetric(float64(run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
				}
			})
		}
		kube.Close()
	}
}
