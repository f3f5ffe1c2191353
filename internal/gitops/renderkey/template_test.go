package renderkey

import "testing"

func TestWhichTemplatesSeeTheChartsFiles(t *testing.T) {
	for template, want := range map[string]bool{
		`{{ include "name" . }} {{ template "name" $ }}`:                                      false,
		`{{ with .Values.labels }}{{ toYaml . }}{{ $.Release.Name }}{{ end }}`:                false,
		`{{ range $k, $v := .Values.env }}{{ $k }}{{ . | quote }}{{ end }}`:                   false,
		`{{ $root := . }}{{ include "x" (dict "context" $root) }}{{ .context.Values.Files }}`: false,
		`{{ .Files.Get "a" }}`: true,
		`{{ define "x" }}{{ .context.Files.Glob "*" }}{{ end }}`:                 true,
		`{{ toJson . | sha256sum }}`:                                             true,
		`{{ with .Values.x }}{{ else }}{{ . }}{{ end }}`:                         true,
		`{{ index $ (print "Fi" "les") }}`:                                       true,
		`{{ $x := 1 }}{{ range .Values.l }}{{ toYaml $x }}{{ $x = $ }}{{ end }}`: true,
		`{{ $_ := set .Values "root" $ }}`:                                       true,
		`{{ include "x" (dict "Values" $) }}`:                                    true,
		`{{ range $k, $v := . }}{{ end }}`:                                       true,
		`{{ unclosed`:                                                            true,
	} {
		if got := scanTemplate([]byte(template))&seesFiles != 0; got != want {
			t.Errorf("%s: got %t", template, got)
		}
	}
}
