// Command refresh-catalog rewrites the built-in catalog from an AWS account, which it only reads.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/catalog"
)

const credit = `# EC2's instance types in %s, with their on-demand Linux prices of %s.
# The figures are AWS's. Branch interfaces, EBS attachments and network bandwidths are as recorded by moto 5.2.1 and
# aws/karpenter-provider-aws 1.14.1, both under the Apache License 2.0, or else estimated.
`

func main() {
	path := flag.String("out", "cloud/catalog/ec2-types.tsv", "the `file` to write")
	endpoint := flag.String("aws-endpoint", "", "one `URL` in place of every AWS service, for fakes")
	flag.Parse()
	if err := refresh(context.Background(), *endpoint, *path, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "refresh-catalog:", err)
		os.Exit(1)
	}
}

// refresh leaves the file alone unless all was read.
func refresh(ctx context.Context, endpoint, path string, report io.Writer) error {
	config := aws.DefaultConfig()
	config.Region, config.Endpoint = catalog.TableRegion, endpoint
	reader, err := aws.NewCatalogReader(config, clock.RealClock{}, slog.New(slog.NewTextHandler(report, nil)))
	if err != nil {
		return err
	}
	rows, err := reader.Table(ctx)
	if err != nil {
		return err
	}
	table := fmt.Sprintf(credit, catalog.TableRegion, time.Now().Format("January 2006")) + catalog.FormatTable(rows)
	if err := os.WriteFile(path, []byte(table), 0o644); err != nil {
		return err
	}
	known := map[string]bool{}
	for _, row := range catalog.Table() {
		known[row.Name] = true
	}
	for _, row := range rows {
		if !known[row.Name] {
			fmt.Fprintf(report, "%s is new; check its estimates of %d branch interfaces and %d EBS attachments\n", row.Name, row.BranchInterfaces, row.Attachments)
		}
	}
	fmt.Fprintf(report, "wrote %d types to %s; there were %d\n", len(rows), path, len(known))
	return nil
}
