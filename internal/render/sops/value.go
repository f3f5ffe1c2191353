package sops

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// valueType is the type that SOPS records beside a ciphertext.
type valueType string

const (
	typeInt     valueType = "int"
	typeFloat   valueType = "float"
	typeBool    valueType = "bool"
	typeTime    valueType = "time"
	typeComment valueType = "comment"
)

// value is what can be known of an encrypted value.
type value struct {
	// ciphertext decides what is made up.
	ciphertext string
	// length is that of the plaintext, in bytes.
	length int
	of     valueType
}

var valueSyntax = regexp.MustCompile(
	`^ENC\[AES256_GCM,data:([^,]*),iv:[^,]+,tag:[^,]+,type:(str|bytes|int|float|bool|time|comment)\]$`)

func isEncrypted(text string) bool { return strings.HasPrefix(text, marker) }

// parseValue reads the encrypted value of a key.
func parseValue(key, text string) (value, error) {
	damaged := fmt.Errorf("the encrypted value of %s is damaged. Restore the file, and edit it only with sops", key)

	match := valueSyntax.FindStringSubmatch(text)
	if match == nil {
		return value{}, damaged
	}
	data, err := base64.StdEncoding.DecodeString(match[1])
	if err != nil {
		return value{}, damaged
	}

	return value{ciphertext: text, length: len(data), of: valueType(match[2])}, nil
}

const (
	letters = "abcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789"

	shortestText = 8
	mostDigits   = 18
)

// spell returns length characters that depend only on the ciphertext: one of first, and then some of rest.
func (v value) spell(length int, first, rest string) string {
	source := rand.NewChaCha8(sha256.Sum256([]byte(v.ciphertext)))
	pick := func(from string) byte { return from[source.Uint64()%uint64(len(from))] }

	spelled := []byte{pick(first)}
	for len(spelled) < length {
		spelled = append(spelled, pick(rest))
	}
	return string(spelled)
}

// text starts with a letter, so that it passes as a name and never as a number. It has the plaintext's length, so it
// is valid base64 if the plaintext was.
func (v value) text() string { return v.spell(max(v.length, shortestText), letters, letters+digits) }

// whole is a positive number with the plaintext's number of digits. It fits a port or 32 bits if such a number can.
func (v value) whole() string {
	first := digits[1:]
	switch v.length {
	case len("65535"):
		first = "12345"
	case len("2147483647"):
		first = "1"
	}
	return v.spell(min(v.length, mostDigits), first, digits)
}

// fraction is a number between 0 and 1, which suits a ratio as well as an amount.
func (v value) fraction() string { return "0." + v.spell(6, digits[1:], digits[1:]) }

// boolean is the real value: SOPS encrypts the words True and False, whose lengths differ.
func (v value) boolean() string { return strconv.FormatBool(v.length == len("True")) }

func (v value) timestamp() string {
	seconds, _ := strconv.ParseInt(v.spell(10, "1", digits), 10, 64)
	return time.Unix(seconds, 0).UTC().Format(time.RFC3339)
}
