package sops

import (
	"regexp"
	"strings"
)

// This file reads the two formats that have one value on each line: dotenv and INI.

var (
	dotenvChecksum = regexp.MustCompile(`(?m)^sops_mac=ENC\[`)
	dotenvLines    = regexp.MustCompile(`^(?:(?:#.*|[^=\n]+=.*|\s*)(?:\n|$))*$`)

	iniChecksum = regexp.MustCompile(`(?m)^\[sops\]\n(?:[^\[].*\n)*mac *= *ENC\[`)
	iniStart    = regexp.MustCompile(`^\s*(?:[;#].*\n\s*)*(?:\[.*\]\n|[^=:\n]+=)`)

	encryptedComment = regexp.MustCompile(`^\s*[#;]\s*ENC\[`)
)

// isDotenv and isINI look at more than the checksum, because a page of documentation may quote such a file.
func isDotenv(text []byte) bool { return dotenvChecksum.Match(text) && dotenvLines.Match(text) }

func isINI(text []byte) bool { return iniChecksum.Match(text) && iniStart.Match(text) }

func makeUpDotenv(text string) ([]byte, error) {
	return makeUpLines(text, func(line string) bool { return strings.HasPrefix(line, "sops_") })
}

func makeUpINI(text string) ([]byte, error) {
	section := ""
	return makeUpLines(text, func(line string) bool {
		if strings.HasPrefix(line, "[") {
			section = strings.TrimSpace(line)
		}
		return section == "[sops]"
	})
}

// makeUpLines drops the metadata and the encrypted comments, and makes up the values. isMetadata gets each line in
// turn.
func makeUpLines(text string, isMetadata func(line string) bool) ([]byte, error) {
	plain := []byte{}
	for line := range strings.Lines(text) {
		if isMetadata(line) || encryptedComment.MatchString(line) {
			continue
		}

		line, err := makeUpLine(line)
		if err != nil {
			return nil, err
		}
		plain = append(plain, line...)
	}
	return plain, nil
}

func makeUpLine(line string) (string, error) {
	key, ciphertext, _ := strings.Cut(line, "=")
	key = strings.TrimSpace(key)
	ciphertext = strings.TrimSpace(ciphertext)
	if !isEncrypted(ciphertext) {
		return line, nil
	}

	encrypted, err := parseValue(key, ciphertext)
	if err != nil {
		return "", err
	}

	// Such a file often fills a Secret. SOPS writes a line break in a value as \n.
	madeUp := strings.ReplaceAll(encrypted.entry(key), "\n", `\n`)
	return strings.Replace(line, ciphertext, madeUp, 1), nil
}
