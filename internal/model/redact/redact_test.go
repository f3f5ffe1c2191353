package redact

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/object"
)

func TestANameIsNoSecretAndASecretNoName(t *testing.T) {
	const value = "quiet-harbour"
	for text, masked := range map[string]bool{
		`{kind: Pod, spec: {volumes: [{secret: {secretName: quiet-harbour}}]}}`:                      false,
		`{kind: Pod, spec: {env: [{valueFrom: {secretKeyRef: {name: s, key: quiet-harbour}}}]}}`:     false,
		`{kind: Pod, spec: {imagePullSecrets: [{name: quiet-harbour}]}}`:                             false,
		`{kind: Widget, spec: {secret: {key: quiet-harbour}}}`:                                       true,
		`{kind: Application, spec: {helm: {valuesObject: {secret: {name: s, key: quiet-harbour}}}}}`: true,
	} {
		o := &object.Object{}
		if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
			t.Fatal(err)
		}

		r := New()
		r.LearnValues(map[string]any{"secret": value})
		r.Learn(o)
		if got := r.Text("it is " + value); strings.Contains(got, Mask) != masked {
			t.Errorf("beside %s: %s", text, got)
		}
	}
}

func TestOnlyThePasswordOfAProxysAddressIsSecret(t *testing.T) {
	r := New()
	r.LearnValues(map[string]any{"proxyPass": "http://me:quiet-harbour@backend"})
	if got := r.Text("http://me:quiet-harbour@backend"); got != "http://me:"+Mask+"@backend" {
		t.Error(got)
	}
}

func TestWhatCountsAsACredential(t *testing.T) {
	for text, want := range map[string]string{
		`{env: [{name: DB_PASSWORD, value: quiet-harbour}]}`:       "quiet-harbour",
		`{args: ["--db.password=quiet-harbour"]}`:                  "quiet-harbour",
		`{password: {value: quiet-harbour}}`:                       "quiet-harbour",
		`{dbPassword2: quiet-harbour}`:                             "quiet-harbour",
		`{tokens: [quiet-harbour]}`:                                "quiet-harbour",
		`{secretKeyBase: quiet-harbour}`:                           "quiet-harbour",
		`{secrets: {db: Qu1etHarbour}}`:                            "Qu1etHarbour",
		`{key: Qu1etHarbour}`:                                      "Qu1etHarbour",
		`{privateKey: "-----BEGIN KEY-----\nQu1etHarbour\n"}`:      "Qu1etHarbour",
		`{key: kubernetes.io/hostname, secrets: {name: db-2-tls}}`: "",
		`{publicKey: Qu1etHarbour, imagePullSecrets: [registry]}`:  "",
		`{env: [{name: DB_PASSWORD, value: $(OTHER)}]}`:            "",
		`{args: [--tls-secret=web-tls, --token=/run/token]}`:       "",
	} {
		var values map[string]any
		if err := yaml.Unmarshal([]byte(text), &values); err != nil {
			t.Fatal(err)
		}

		got := ""
		if found := Credentials(values); len(found) > 0 {
			got = found[len(found)-1].Value
		}
		if got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestAPasswordThatYAMLTakesForAnAlias(t *testing.T) {
	got := New().Text("yaml: unknown anchor 'quiet-harbour' referenced")
	if got != "yaml: unknown anchor 'qu...' referenced" {
		t.Error(got)
	}
}
