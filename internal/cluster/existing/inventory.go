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
	// Until is the last sign of life of a run that left these, by the cluster's clock. It is zero for this run's own.
	Until time.Time `json:"until,omitzero"`
}

// entry is written before its object is created, and so lacks a UID at first.
type entry struct {
	address
	UID types.UID `json:"uid,omitempty"`
	// Claims are how the names of a StatefulSet's claims start. Nothing else ties those to it.
	Claims []string `json:"claims,omitempty"`
}

// address names an object as a request does.
type address struct {
	// Resource is such as "deployments.apps".
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// encode compresses, because an object's annotations may hold only 256 KiB.
func (l inventory) encode() string {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_ = json.NewEncoder(zip).Encode(l)
	_ = zip.Close() // plain structs, into memory
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func decodeInventory(text string) (l inventory, _ error) {
	if text == "" {
		return l, nil
	}
	zip, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return l, err
	}
	err = json.NewDecoder(io.LimitReader(zip, 16<<20)).Decode(&l)
	return l, err
}
