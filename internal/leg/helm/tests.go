package helm

import (
	"context"
	"errors"
	"slices"

	"helm.sh/helm/v4/pkg/action"

	"github.com/rehearse/rehearse/internal/leg/kubectl"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
)

// Test is `helm test` on what a record has delivered.
func (i *Installer) Test(
	ctx context.Context,
	delivered *delivery.Record,
	input *stage.Input,
) (*delivery.Record, error) {
	record := testsOf(delivered)

	err := i.Run(ctx, record, input, asProgram(record, input), func(config *action.Configuration) error {
		test := action.NewReleaseTesting(config)
		test.Namespace = record.Namespace
		test.Timeout = Timeout

		_, cleanUp, err := test.Run(input.Release.Name)
		return errors.Join(err, cleanUp())
	})
	if err != nil {
		return nil, err
	}

	record.After, err = i.stage.Now(ctx)
	return record, err
}

// TryTests offers a delivery's test hooks to the API server, as a dry run.
func (i *Installer) TryTests(ctx context.Context, delivered *delivery.Record) ([]delivery.Refusal, error) {
	record := testsOf(delivered)

	// Helm deletes a hook that exists before it creates it, and a dry run cannot.
	exists := func(item delivery.Item) bool { return record.Before.Has(item.Key()) || item.Key().Name == "" }
	record.SetItems(slices.DeleteFunc(record.Items, exists))

	err := kubectl.Live{Config: i.stage.Installer().RESTConfig()}.DryRun(ctx, record)
	return record.Refusals, err
}

func testsOf(delivered *delivery.Record) *delivery.Record {
	record := &delivery.Record{
		Setting:    delivered.Setting,
		Phase:      delivered.Phase,
		Before:     delivered.After,
		Conditions: delivered.Conditions,
	}
	record.Place(HooksAt(delivered, manifest.TestEvents...), delivery.As(delivery.Hook))
	return record
}
