package existing

import (
	"os"
	"reflect"
	"testing"
	"time"
)

// A killed run of an older release may have left an inventory behind, so the sample never changes.
func TestStoredInventoryStillReads(t *testing.T) {
	text, err := os.ReadFile("testdata/created-v1")
	if err != nil {
		t.Fatal(err)
	}

	want := inventory{
		Until:   time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC),
		Entries: []entry{{address: address{"statefulsets.apps", "shop", "db"}, UID: "7", Claims: []string{"data-db-"}}},
	}
	if got, err := decodeInventory(string(text)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
}
