package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

func applying(t *testing.T, dir, identity string, args ...string) *process {
	t.Helper()
	return command(t, dir, append([]string{"apply", "--kubeconfig", "kubeconfig", "--context", identity}, args...)...)
}

// rendered renders some documents into a new folder, for a namespace.
func rendered(t *testing.T, namespace string, documents ...string) string {
	t.Helper()
	dir := chartOf(t, documents...)
	succeeds(t, dir, "render", "chart", "-n", namespace, "--out", "out")
	return dir + "/out"
}

func TestLong_KeepKeepsAllThatDerives(t *testing.T) {
	t.Parallel()
	dir, admin := liveCluster(t, "")
	client := kubernetes.NewForConfigOrDie(admin)
	keep := func(t *testing.T, render string) result {
		return applying(t, dir, "admin", render, "--generated-secrets", "keep").run()
	}
	valueOf := func(namespace, name, key string) string {
		live, err := client.CoreV1().Secrets(namespace).Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		return string(live.Data[key])
	}

	const draw = "{{ $p := randAlphaNum 20 }}\n"
	const own = "password: {{ quote $p }}"

	t.Run("a password", func(t *testing.T) {
		keep(t,
			rendered(t, "a", draw+secret("db", own+`, url: "pg://u:{{ $p }}@db"`),
				configMap("c", `login: "old {{ $p }}", sum: {{ sha256sum $p | quote }}`)),
		).exits(0)
		password := valueOf("a", "db", "password")
		before, err := client.CoreV1().ConfigMaps("a").Get(t.Context(), "c", metav1.GetOptions{})
		must(t, err)

		keep(t,
			rendered(t, "a",
				draw+secret("db",
					own+`, url: "pg://u:{{ $p }}@db", added: "pg://u:{{ $p }}@replica", `+
						`other: {{ randAlphaNum 20 | quote }}`,
				),
				secret("new", "copy: {{ quote $p }}, wrapped: {{ b64enc $p | quote }}"),
				configMap("c", `login: "new {{ $p }}", sum: {{ sha256sum $p | quote }}`),
			),
		).exits(0)
		after, err := client.CoreV1().ConfigMaps("a").Get(t.Context(), "c", metav1.GetOptions{})
		must(t, err)

		for _, pair := range [][2]string{
			{valueOf("a", "db", "password"), password},
			{valueOf("a", "db", "url"), "pg://u:" + password + "@db"},
			{valueOf("a", "db", "added"), "pg://u:" + password + "@replica"},
			{valueOf("a", "new", "copy"), password},
			{valueOf("a", "new", "wrapped"), base64.StdEncoding.EncodeToString([]byte(password))},
			{after.Data["login"], "new " + password},
			{after.Data["sum"], before.Data["sum"]},
		} {
			if pair[0] != pair[1] {
				t.Errorf("the cluster has %q, want %q", pair[0], pair[1])
			}
		}

		if other := valueOf("a", "db", "other"); len(other) != 20 || other == password {
			t.Errorf("a new password of its own is %q", other)
		}
	})

	t.Run("what cannot be told", func(t *testing.T) {
		keep(t, rendered(t, "b", draw+secret("db", own))).exits(0)
		for _, derived := range []string{`htpasswd "u" $p`, `sha256sum $p`, `printf "u:%s" $p | b64enc`, `trunc 8 $p`} {
			keep(t, rendered(t, "b", draw+secret("db", own+", derived: {{ "+derived+" | quote }}"))).
				exits(1, "derived", "credential-changes")
		}
	})

	t.Run("a CA", func(t *testing.T) {
		documents := []string{`{{ $ca := genCA "ca" 9 }}{{ $leaf := genSignedCert "hook" nil nil 9 $ca }}` + "\n" +
			secret("hook", "tls.crt: {{ quote $leaf.Cert }}, tls.key: {{ quote $leaf.Key }}"),
			webhook("hook", "{url: 'https://hook.invalid', caBundle: {{ b64enc $ca.Cert }} }", "gadgets")}
		state := func() string {
			live, err := client.AdmissionregistrationV1().
				ValidatingWebhookConfigurations().
				Get(t.Context(), "hook", metav1.GetOptions{})
			must(t, err)
			caBundle := string(live.Webhooks[0].ClientConfig.CABundle)
			return caBundle + valueOf("c", "hook", "tls.crt") + valueOf("c", "hook", "tls.key")
		}

		keep(t, rendered(t, "c", documents...)).exits(0)
		first := state()
		second := rendered(t, "c", documents...)
		keep(t, second).exits(0)

		// An artifact has no Secrets, so the cluster's stays in any case.
		succeeds(t, dir, "publish", second, "./layout")
		applying(t, dir, "admin", "./layout").run().exits(1, "caBundle")
		keep(t, "./layout").exits(0)

		if state() != first || strings.Count(first, "BEGIN CERTIFICATE") != 2 {
			t.Errorf("the CA and the certificate were\n%s\nand are\n%s", first, state())
		}
	})
}
