package compare_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/object"
)

func TestImagesArePairedByTheirProgram(t *testing.T) {
	pod := func(images ...string) []*object.Object {
		containers := "{image: " + strings.Join(images, "}, {image: ") + "}"
		return ruletest.Objects(
			t,
			"{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: ["+containers+"]}}",
		)
	}

	got := compare.Images(
		pod("'a.example/web:1'", "'old.example:5000/db:9'", "'proxy:1'", "same"),
		pod("'a.example/web@sha256:ab'", "'new.example/db:9'", "'cache:2'", "same"),
	)
	want := []compare.ImageChange{
		{From: "a.example/web:1", To: "a.example/web@sha256:ab"},
		{To: "cache:2"},
		{From: "old.example:5000/db:9", To: "new.example/db:9"},
		{From: "proxy:1"},
	}

	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
