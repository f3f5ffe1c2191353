package sops

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// sample returns a file that sops 3.13.3 wrote, for an age key that was thrown away.
func sample(t *testing.T, name string) []byte {
	t.Helper()

	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func madeUp(t *testing.T, data []byte) string {
	t.Helper()

	plain, encrypted, err := MakeUp(data)
	if err != nil || !encrypted {
		t.Fatalf("encrypted: %v, error: %v", encrypted, err)
	}
	return string(plain)
}

// password matches what stands in for the 21 characters of the samples' password.
const password = `[a-z][a-z0-9]{20}`

// shapes has a pattern for each sample, in which one space stands for any white space.
var shapes = map[string]string{
	"values.yaml": `password: ` + password + ` short: \w{8} empty: "" nothing: null port: [1-5]\d{4} ratio: 0\.\d+ ` +
		`enabled: true debug: false since: 20\d\d-\S+Z hosts: - \w{11} - name: \w{8} region_unencrypted: north`,
	"values.json": `{ "password": "` + password + `", "port": [1-5]\d{4}, "enabled": true, "nothing": null, ` +
		`"hosts": \[ "\w{11}" \], "region_unencrypted": "north" }`,
	"app.env":   `PASSWORD=` + password + ` EMPTY= REGION_unencrypted=north`,
	"app.ini":   `\[db\] password = ` + password + ` region_unencrypted = north`,
	"token.bin": password,
}

func TestEachFormatKeepsItsKeysAndTypes(t *testing.T) {
	for name, shape := range shapes {
		plain := madeUp(t, sample(t, name))

		words := strings.Join(strings.Fields(plain), " ")
		if !regexp.MustCompile("^" + shape + "$").MatchString(words) {
			t.Errorf("%s became:\n%s", name, plain)
		}
	}
}

func TestEncodingsAndLineEndsChangeNothing(t *testing.T) {
	for name := range shapes {
		data := sample(t, name)
		windows := append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...)
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)

		want := madeUp(t, data)
		if madeUp(t, windows) != want || madeUp(t, wide) != want {
			t.Errorf("%s depends on its encoding", name)
		}
	}
}

func TestValuesFollowTheirCiphertexts(t *testing.T) {
	for _, name := range []string{"values.yaml", "values.json", "app.env", "app.ini", "token.bin", "secrets.yaml"} {
		data := sample(t, name)
		again := bytes.ReplaceAll(data, []byte(",iv:"), []byte(",iv:AAAA"))
		if madeUp(t, data) == madeUp(t, again) {
			t.Errorf("%s stays the same with other ciphertexts", name)
		}
	}

	for _, key := range []string{"tls.crt", "tls.key", ".dockerconfigjson", ".dockercfg"} {
		if (value{ciphertext: "one"}).entry(key) == (value{ciphertext: "two"}).entry(key) {
			t.Errorf("%s stays the same with another ciphertext", key)
		}
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	quoted := func(name string) string {
		return "# Secrets\n\nIt looks so:\n\n```\n" + string(sample(t, name)) + "```\n"
	}

	for name, text := range map[string]string{
		"empty":           "",
		"plain":           "sops: {enabled: true}\n",
		"binary":          "\xff\xfe\x00" + marker,
		"no metadata":     "a: ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]\n",
		"for an operator": string(sample(t, "operator.yaml")),
		"quoted YAML":     quoted("values.yaml"),
		"quoted dotenv":   quoted("app.env"),
		"quoted INI":      quoted("app.ini"),
		"made up":         madeUp(t, sample(t, "secrets.yaml")),
	} {
		plain, encrypted, err := MakeUp([]byte(text))
		if plain != nil || encrypted || err != nil {
			t.Errorf("%s: got %q, %v, %v", name, plain, encrypted, err)
		}
	}
}

func TestAnOperatorsResourceStaysEncryptedBesideOthers(t *testing.T) {
	operator := string(sample(t, "operator.yaml"))
	plain := madeUp(t, []byte(operator+"---\n"+string(sample(t, "secrets.yaml"))))

	if strings.Count(plain, marker) != strings.Count(operator, marker) {
		t.Errorf("got:\n%s", plain)
	}
}

func TestAnObjectWithoutAReadableKindIsRefused(t *testing.T) {
	_, encrypted, err := MakeUp(sample(t, "whole.yaml"))
	if !encrypted || !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), "encrypted_regex") {
		t.Errorf("got %v, %v", encrypted, err)
	}
}

func TestADamagedValueIsAFault(t *testing.T) {
	for name := range shapes {
		damaged := bytes.Replace(sample(t, name), []byte(",type:str]"), []byte(",type:st"), 1)

		_, _, err := MakeUp(damaged)
		if err == nil || errors.Is(err, ErrUnreadable) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
