package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/report"
	"kraftbridge/internal/ops/plan/survey"
)

type planFlags struct {
	connection
	to                 release.Release
	sources            survey.Sources
	waivers            waiverFlags
	page, changeRecord string
}

func newPlan(e *env) *cobra.Command {
	var f planFlags
	command := &cobra.Command{
		Use:   "plan (--cluster FILE | --zookeeper HOST:PORT[/CHROOT] | --dump FILE)",
		Short: "Show what a migration would do, and what stands in its way; changes nothing",
		Long: "Read the cluster's metadata, write it as a KRaft log in memory, read that back, and report the\n" +
			"inventory, the findings, the differences and the route. Nothing in the cluster changes.\n\n" +
			"Brokers and properties files are optional. The report names the checks that it could not make\n" +
			"without them. The exit code is 3 if there is a blocker that is not waived.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command.Context(), e) },
	}
	f.addZooKeeper(command, false)
	f.addBootstrapServer(command, false)
	addTarget(command, &f.to)
	addRoute(command, &f.sources.Cutover)
	addApache(command, &f.sources.Apache)
	flags := command.Flags()
	flags.StringVar(&f.sources.Dump, "dump", "", "read the znodes from this `FILE`, made by migrator dump")
	flags.StringArrayVar(&f.sources.BrokerFiles, "broker-config", nil, "a broker's properties `FILE`; repeat it for each broker")
	flags.StringVar(&f.sources.ControllerFile, "controller-config", "", "a bridge node's properties `FILE`, or for a cutover a stock controller's")
	f.waivers.add(command)
	flags.StringVar(&f.page, "html", "", "also write the report to `FILE`, as one page that works offline")
	flags.StringVar(&f.changeRecord, "change-record", "", "also write the steps, checks and ways back to `FILE`, in Markdown")
	command.MarkFlagsMutuallyExclusive("zookeeper", "dump")
	return command
}

func (f *planFlags) run(ctx context.Context, e *env) error {
	if err := f.check(); err != nil {
		return err
	}
	waivers, err := f.waivers.read()
	if err != nil {
		return err
	}
	sources := f.sources
	sources.ZooKeeper, sources.Servers, sources.Log = f.zookeeper, f.servers, e.log
	if sources.Security, err = f.props(); err != nil {
		return err
	}
	driven := e.cluster != nil && e.cluster.Driven() && sources.Dump == "" && !sources.Cutover
	if driven {
		file := *e.cluster
		file.To, sources.Terms = f.to, clusterfile.Terms
		d := driver.Open(&file, shell.Shell{DryRun: true, Say: func(string) {}}, waivers)
		sources.Site, err = d.Survey(ctx, sources)
		if d.Close(ctx); err != nil {
			return err
		}
	}
	facts, err := survey.Gather(ctx, sources, f.to)
	if err != nil {
		return err
	}
	facts.CommandConfig = f.commandConfig
	assessed := plan.Assess(facts, waivers)
	// The files come first: a reader such as head may end the process while it prints.
	if err := errors.Join(f.save(assessed), e.print(planResult{assessed})); err != nil {
		return err
	}
	if assessed.Verdict == plan.Blocked {
		return errFound
	}
	if driven {
		fmt.Fprintf(e.narration(), "Next, take all those steps; --dry-run first shows each edit: migrator run --cluster %s\n", plan.Quote(e.clusterPaths()[0]))
	}
	return nil
}

func (f *planFlags) check() error {
	if f.zookeeper == "" && f.sources.Dump == "" {
		return usagef("give --cluster FILE, --zookeeper HOST:PORT[/CHROOT] or --dump FILE")
	}
	if f.sources.Cutover && f.sources.Apache {
		return usagef("a cutover has no migration controller: leave out --controller")
	}
	taken := append([]string{f.sources.Dump, f.sources.ControllerFile, f.waivers.file, f.commandConfig}, f.sources.BrokerFiles...)
	for _, output := range []string{f.page, f.changeRecord} {
		if output != "" && slices.ContainsFunc(taken, func(other string) bool { return sameFile(output, other) }) {
			return usagef("%s is given twice, and the report would overwrite it: choose another name", output)
		}
		taken = append(taken, output)
	}
	return nil
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || first != nil && second != nil && os.SameFile(first, second)
}

func (f *planFlags) save(plan *plan.Plan) error {
	if f.changeRecord != "" {
		if err := statefile.Write(f.changeRecord, report.ChangeRecord(plan)); err != nil {
			return err
		}
	}
	if f.page == "" {
		return nil
	}
	page, err := report.Page(plan)
	if err != nil {
		return err
	}
	return statefile.Write(f.page, page)
}

type planResult struct{ *plan.Plan }

func (r planResult) WriteText(w io.Writer) { report.Text(w, r.Plan) }
