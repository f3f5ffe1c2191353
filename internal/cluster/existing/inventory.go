package existing

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// inventoryAnnotation holds the inventory on the Lease. A later release must read it, so fields are only ever added.
const inventoryAnnotation = "rehearse.invalid/created-v1"

// inventory is what runs have created on a cluster and not yet removed.
type inventory struct {
	Entries []entry `json:"entries,omitempty"`
	// Until is when the run that left these entries last wrote the Lease, by the cluster's clock. It is zero if the
	// entries are this run's own.
	Until time.Time `json:"until,omitzero"`
}

// entry is one object of the inventory. It is written before the object is created, and so lacks a UID at first.
type entry struct {
	address
	UID types.UID `json:"uid,omitempty"`
	// Claims are the name prefixes of a StatefulSet's claims. Nothing but its name ties a claim to its StatefulSet.
	Claims []string `json:"claims,omitempty"`
}

// address names an object as a request does.
type address struct {
	// Resource is the plural with the group, such as "deployments.apps".
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// encode compresses, because an object's annotations may hold only 256 KiB.
func (inv inventory) encode() string {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_ = json.NewEncoder(zip).Encode(inv)
	_ = zip.Close() // writing plain structs into memory cannot fail
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func decodeInventory(text string) (inv inventory, _ error) {
	if text == "" {
		return inv, nil
	}

	zip, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return inv, err
	}

	err = json.NewDecoder(io.LimitReader(zip, 16<<20)).Decode(&inv)
	return inv, err
}
