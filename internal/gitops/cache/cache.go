// Package cache keeps renders and results by the digest of their inputs: in a private folder that processes can share,
// and perhaps in Redis too. It never fails: whatever goes wrong with an entry makes it a miss.
// It does not know what a render is, or how a key is made.
package cache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"

	"github.com/klauspost/compress/s2"
)

// format starts every entry. An entry of another format is a miss.
const format = "rehearse-cache-1\n"

// Cache is safe for concurrent use. Its zero value keeps nothing.
type Cache struct {
	folder *folder
	redis  *Redis
}

// Share makes Redis the authority: another replica may have replaced an entry there, as a hard refresh does.
// The folder then answers only while Redis does not.
func (c *Cache) Share(redis *Redis) { c.redis = redis }

// Get reads the entry of a key, which is a digest in hexadecimal, and reports whether there was a valid one.
func (c *Cache) Get(ctx context.Context, key string, into any) bool {
	var local []byte
	if c.folder != nil {
		local = c.folder.get(key)
	}

	shared, answered := c.redis.Get(ctx, key)
	if !answered {
		return decode(key, local, into)
	}

	valid := decode(key, shared, into)
	if valid && c.folder != nil && !bytes.Equal(local, shared) {
		c.folder.put(key, shared)
	}
	return valid
}

// Put stores a value as JSON.
func (c *Cache) Put(ctx context.Context, key string, value any) {
	plain, err := json.Marshal(value)
	if err != nil {
		return
	}

	packed := s2.Encode(nil, plain)
	entry := append(header(key, packed), packed...)
	if c.folder != nil {
		c.folder.put(key, entry)
	}

	c.redis.Set(ctx, key, entry, lifetime)
}

// Close brings the folder within its size.
func (c *Cache) Close() {
	if c.folder != nil && c.folder.written.Load() > 0 {
		c.folder.trim()
	}
}

// header is the format and a checksum. The checksum covers the key too, so that an entry under the wrong key counts
// as damaged.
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
