package oci

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"
)

func TestUnpackRefuses(t *testing.T) {
	for want, header := range map[string]tar.Header{
		`"a/../../b" escapes`: {Name: "a/../../b"},
		`"/etc/b" escapes`:    {Name: "/etc/b"},
		"is a link":           {Name: "a", Typeflag: tar.TypeSymlink, Linkname: ".."},
		"more than 256 MiB":   {Name: "a", Size: MaxUnpacked + 1},
	} {
		var archive bytes.Buffer
		if err := tar.NewWriter(&archive).WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
		if _, err := Unpack(&archive); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
