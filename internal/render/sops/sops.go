// Package sops stands in for files that SOPS has encrypted, so that what reads them can be rendered without a key.
// SOPS leaves a file's keys readable, and each value's type and length. The values themselves are made up.
// It decrypts nothing, and opens no file.
package sops

import (
	"bytes"
	"errors"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// ErrUnreadable is wrapped in the error for a valid file for which nothing can stand in.
var ErrUnreadable = errors.New("nothing can stand in for it without the key")

// marker starts every encrypted value. Each encrypted file has one, as its checksum is such a value.
const marker = "ENC[AES256_GCM,"

// MakeUp returns the file with its keys kept, its sops metadata dropped and each encrypted value made up. encrypted is
// false, and plain nil, for any other file.
//
// Among the others are a file that does not parse, which its reader will report, and a custom resource that an
// operator decrypts on the cluster. The caller adds the file's name to an error.
func MakeUp(data []byte) (plain []byte, encrypted bool, err error) {
	text := markedText(data)

	switch {
	case text == nil:
		return nil, false, nil
	case isDotenv(text):
		plain, err = makeUpDotenv(string(text))
		return plain, true, err
	case isINI(text):
		plain, err = makeUpINI(string(text))
		return plain, true, err
	}
	return makeUpDocuments(text)
}

// markedText returns a file as UTF-8 with Unix line ends, or nil if it holds no encrypted value.
func markedText(data []byte) []byte {
	isUTF16 := bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
	if !isUTF16 && !bytes.Contains(data, []byte(marker)) {
		return nil
	}

	text, err := userfile.Text(data)
	if err != nil || !bytes.Contains(text, []byte(marker)) {
		return nil
	}
	return text
}
