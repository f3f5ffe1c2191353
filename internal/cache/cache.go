// Package cache keeps renders by the digest of their inputs: in a private folder that processes can share,
// and perhaps in Redis too. It never fails: whatever goes wrong with an entry makes it a miss.
package cache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"

	"github.com/klauspost/compress/s2"
)

// format starts every entry. One of another format is a miss.
const format = "rehearse-cache-1\n"

// store holds entries as they are. A miss is nil.
type store interface {
	get(ctx context.Context, key string) []byte
	put(ctx context.Context, key string, entry []byte)
}

// Cache asks its stores in order. Its zero value keeps nothing. It is safe for concurrent use.
type Cache struct {
	stores []store
	folder *folder
}

// Get reads the entry of a key, which is a digest in hexadecimal, and reports whether there was a sound one.
func (c *Cache) Get(ctx context.Context, key string, into any) bool {
	for i, s := range c.stores {
		if entry := s.get(ctx, key); decode(key, entry, into) {
			for _, nearer := range c.stores[:i] {
				nearer.put(ctx, key, entry)
			}
			return true
		}
	}
	return false
}

// Put stores a value as JSON.
func (c *Cache) Put(ctx context.Context, key string, value any) {
	plain, err := json.Marshal(value)
	if err != nil {
		return
	}
	packed := s2.Encode(nil, plain)
	entry := append(header(key, packed), packed...)
	for _, s := range c.stores {
		s.put(ctx, key, entry)
	}
}

// Close brings the folder within its size.
func (c *Cache) Close() {
	if c.folder != nil && c.folder.written.Load() > 0 {
		c.folder.trim()
	}
}

// header covers the key too, so that an entry under another's name is damage.
func header(key string, packed []byte) []byte {
	sum := sha256.New()
	sum.Write([]byte(key))
	sum.Write(packed)
	return sum.Sum([]byte(format))
}

func decode(key string, entry []byte, into any) bool {
	start := len(format) + sha256.Size
	if len(entry) < start || !bytes.Equal(entry[:start], header(key, entry[start:])) {
		return false
	}
	plain, err := s2.Decode(nil, entry[start:])
	return err == nil && json.Unmarshal(plain, into) == nil
}
