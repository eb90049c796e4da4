package install

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

type stack struct {
	Parameters struct{ ClusterName struct{ MaxLength int } }
	Resources  map[string]struct {
		Properties struct {
			PolicyDocument struct {
				Text string `json:"Fn::Sub"`
			}
			EventPattern struct {
				Source []string
				Types  []string `json:"detail-type"`
			}
		}
	}
}

func readStack(t *testing.T) (s stack) {
	text, err := os.ReadFile("../../deploy/cloudformation.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &s))
	return s
}

// policy fills in the controller's policy with the longest names that it may get.
func (s stack) policy(t *testing.T) string {
	cluster := strings.Repeat("c", s.Parameters.ClusterName.MaxLength)
	text := strings.NewReplacer(
		"${ClusterName}", cluster, "${AWS::Partition}", "aws-us-gov", "${AWS::Region}", "ap-southeast-2", "${AWS::AccountId}", "111122223333",
		"${NodeRole.Arn}", "arn:aws-us-gov:iam::111122223333:role/JoinerNode-"+cluster, "${Queue.Arn}", "arn:aws-us-gov:sqs:ap-southeast-2:111122223333:joiner-"+cluster,
	).Replace(s.Resources["ControllerPolicy"].Properties.PolicyDocument.Text)
	require.NotContains(t, text, "${")
	return text
}

// inProvider returns the groups of each match in the provider's code, joined by a separator.
func inProvider(t *testing.T, pattern, separator string) []string {
	found, expression, code := map[string]bool{}, regexp.MustCompile(pattern), os.DirFS("../../cloud/aws")
	require.NoError(t, fs.WalkDir(code, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(code, path)
		for _, match := range expression.FindAllStringSubmatch(string(text), -1) {
			found[strings.Join(match[1:], separator)] = true
		}
		return err
	}))
	return slices.Sorted(maps.Keys(found))
}

func TestPolicyListsExactlyTheActionsThatTheCodeCalls(t *testing.T) {
	var policy struct{ Statement []struct{ Action []string } }
	require.NoError(t, json.Unmarshal([]byte(readStack(t).policy(t)), &policy))
	var allowed []string
	for _, statement := range policy.Statement {
		allowed = append(allowed, statement.Action...)
	}
	// Each call takes an input that is named for its action.
	services := inProvider(t, `aws-sdk-go/service/(\w+)"`, "")
	called := inProvider(t, `\b(`+strings.Join(services, "|")+`)\.(\w+)Input\b`, ":")
	// Any caller may ask who it is.
	called = slices.DeleteFunc(called, func(action string) bool { return action == "sts:GetCallerIdentity" })
	for i, action := range called {
		// IAM spells this service with hyphens, which a Go package cannot have.
		called[i] = strings.Replace(action, "arczonalshift:", "arc-zonal-shift:", 1)
	}
	// AWS checks these as part of other calls.
	implied := []string{"ec2:CreateTags", "iam:PassRole", "iam:TagInstanceProfile"}
	require.ElementsMatch(t, append(called, implied...), slices.Compact(slices.Sorted(slices.Values(allowed))))
}

func TestPolicyFitsIAMsLimit(t *testing.T) {
	require.LessOrEqual(t, len(strings.Join(strings.Fields(readStack(t).policy(t)), "")), 6144)
}

func TestRulesForwardExactlyTheEventsThatTheCodeReads(t *testing.T) {
	var forwarded []string
	for _, resource := range readStack(t).Resources {
		pattern := resource.Properties.EventPattern
		for _, detailType := range pattern.Types {
			forwarded = append(forwarded, pattern.Source[0]+": "+detailType)
		}
	}
	require.ElementsMatch(t, inProvider(t, `case "(aws\.\w+: [^"]+)":`, ""), forwarded)
}
