package cache

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestWritersSideBySideStayWithinTheSize(t *testing.T) {
	options := Options{Dir: t.TempDir(), Size: 5000}
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			c, _ := Open(options)
			defer c.Close()
			for i := range 200 {
				key := fmt.Sprint(i)
				got := [2]string{}
				c.Put(t.Context(), key, [2]string{key, rand.Text()})
				if c.Get(t.Context(), key, &got) && got[0] != key {
					t.Errorf("%s holds %v", key, got)
				}
			}
		})
	}

	writers.Wait()
	entries, _ := os.ReadDir(filepath.Join(options.Dir, "renders"))
	var size int64
	for _, entry := range entries {
		info, _ := entry.Info()
		size += info.Size()
	}

	if size == 0 || size > options.Size {
		t.Errorf("the folder holds %d bytes", size)
	}
}

func TestStoredEntryOpens(t *testing.T) {
	entry, err := os.ReadFile("testdata/entry-1")
	var got string
	if err != nil || !decode("key", entry, &got) || got != "value" {
		t.Errorf("got %q (%v)", got, err)
	}
}
