package confighub

import (
	"cmp"
	"fmt"

	"github.com/rehearse/rehearse/internal/receipt"
)

// Read returns a stored receipt of any kind as a chart's or as a walk's.
func Read(path string) (chart *receipt.Chart, walk *receipt.Walk, err error) {
	stored, err := receipt.Open(path)
	if err != nil {
		return nil, nil, err
	}

	switch stored.Kind() {
	case receipt.ChartKind:
		err = stored.Decode(&chart)
	case receipt.WalkKind:
		err = stored.Decode(&walk)
	case Kind:
		var parity Parity
		if err := stored.Decode(&parity); err != nil {
			return nil, nil, err
		}
		if chart, err = parity.Receipt(); err != nil {
			err = fmt.Errorf("%s: %w", stored.Place, err)
		}
	default:
		err = cmp.Or(
			stored.Decode(&struct{}{}),
			fmt.Errorf("%s is no receipt. Give a receipt.yaml that --out wrote, or a %s", stored.Place, Kind),
		)
	}
	return chart, walk, err
}
