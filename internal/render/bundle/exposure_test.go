package bundle

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/redact"
)

func TestPasswordOfAURLOutsideItsSecret(t *testing.T) {
	for _, c := range []struct {
		url, elsewhere string
		exposed        int
	}{
		{"postgres://postgres:postgres@db", "postgres", 0},
		{"postgres://postgres:postgres@db", "postgres://postgres:postgres@db/other", 1},
		{"postgres://postgres:harbours@db", "--password=harbours", 1},
	} {
		rendered, err := manifest.Parse(
			"all.yaml",
			fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {url: %q}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {setting: %q}}`, c.url, c.elsewhere),
		)
		if found := exposures(rendered, nil, redact.Credentials); err != nil || len(found) != c.exposed {
			t.Errorf("%+v: %v, %v", c, found, err)
		}
	}
}

func TestAKeyThatIsIndentedAnew(t *testing.T) {
	rendered, err := manifest.Parse(
		"all.yaml",
		`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {tls.key: "first line\nsecond line\n"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {setting: "key: |\n  first line\n  second line\n"}}`,
	)
	if found := exposures(rendered, nil, redact.Credentials); err != nil || len(found) != 1 {
		t.Errorf("%v, %v", found, err)
	}
}
