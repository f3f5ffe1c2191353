package redact

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/object"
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
