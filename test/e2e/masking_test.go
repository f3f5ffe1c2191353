package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// places are values with a secret, each of which a chart copies into a ConfigMap and an error.
var places = []string{
	`jdbc: "jdbc:postgresql://db/app?user=app&password=Canary1x"`,
	`oracle: "jdbc:oracle:thin:app/Canary2x@db:1521/x"`,
	`connection: "Server=db;User Id=app;Password=Canary3x;"`,
	`odbc: "Driver=x;Uid=app;Pwd=Canary4x"`,
	`libpq: "host=db user=app password=Canary5x sslmode=off"`,
	`mysql: "app:Canary6x@tcp(db:3306)/app"`,
	`url: "amqp://app:Canary7x@broker/"`,
	`noUser: "redis://:Canary8x@cache"`,
	`git: "https://Canary9xToken@git.example/a.git"`,
	`query: "https://api.example/v1?api_key=Canary10x"`,
	`args: [--password, Canary11x]`,
	`joined: ["--db-password=Canary12x"]`,
	`line: "run --token Canary13x --verbose"`,
	`env: [{name: PASSWORD_ADMIN, value: Canary14x}]`,
	`pwd: Canary15x`,
	`DB_PASSWORD_2: Canary16x`,
	`header: "Authorization: Bearer Canary17x.abcdefgh"`,
	`properties: "db.user=app\ndb.password=Canary18x\n"`,
	`json: '{"user": "app", "password": "Canary19x"}'`,
}

func TestLong_EveryCommandMasksEveryPlace(t *testing.T) {
	t.Parallel()
	values := strings.Join(places, "\n")
	copies := configMap("all",
		"all: {{ toJson .Values | quote }}, own: {{ .Values.adminPassword }}, sub: {{ .Values.sub.password }}, "+
			"pin: {{ .Values.pinPassword }}")
	content := files{
		"values.yaml":                values + "\npinPassword: Canary",
		"other.yaml":                 strings.ReplaceAll(values, "Canary", "Canary0") + "\npinPassword: Canary0",
		"web/values.yaml":            "adminPassword: Canary20x",
		"web/charts/sub/values.yaml": "password: Canary21x",
		"web/charts/sub/Chart.yaml":  "{apiVersion: v2, name: sub, version: 1.0.0}",
		"web/templates/all.yaml": join(copies, configMap("refused, labels: {a: {{ toJson .Values | quote }} }", ""),
			"{{ if .Values.fail }}{{ fail (toJson .Values) }}{{ end }}"),
		"apps/all.yaml": application("web", 0, "path: web", "path: web, helm: {valueFiles: [../values.yaml]}"),
	}

	dir := repositoryOf(t, content)
	cluster, _ := liveCluster(t, "")
	live := " --kubeconfig " + cluster + "/kubeconfig --context admin"
	check := func(p *process, code int) {
		t.Helper()
		r := p.withGit().run().exits(code)
		noCanary(t, fmt.Sprint(p.Args[1:]), r.stdout+r.stderr)
	}

	run := func(code int, line string) {
		t.Helper()
		check(command(t, dir, strings.Fields(line)...), code)
	}

	run(1, "chart web -f values.yaml --legs helm,apply,argocd --phases install --out results/chart")
	run(2, "chart web -f values.yaml --set fail=true")
	run(0, "render web -f values.yaml --out first")
	run(0, "render web -f other.yaml --out second")
	run(1, "chart first --legs apply,oci --phases install --out results/folder")
	run(0, "diff first second")
	run(0, "diff first second -o json")
	run(2, "publish first ./layout")
	run(1, "apply first --dry-run"+live)
	run(0, "verify results/chart")
	check(walkCommand(t, dir, "apps", "--phases", "install", "--out", "results/walk"), 1)
	for _, as := range []string{"text", "json", "markdown", "junit", "sarif", "html"} {
		run(0, "report results --as "+as)
	}

	noCanary(t, "the stored results", fmt.Sprint(contentOf(t, dir+"/results")))

	save(t, dir, files{"values.yaml": content["other.yaml"]})
	run(0, "affected --base HEAD --diff")

	const closed = "u:Canary22x@127.0.0.1:1"
	for _, line := range []string{
		"chart web --set password=Canary23x,Canary24x",
		"chart web --set-json password=Canary25x",
		"chart web --set Canary26x",
		"chart https://" + closed + "/a.tgz",
		"chart a --repo http://" + closed,
		"chart oci://" + closed + "/a",
		"chart web -f http://" + closed + "/v.yaml",
		"publish first oci://" + closed + "/a",
		"history oci://" + closed + "/a",
		"verify oci://" + closed + "/a",
		"rollback oci://" + closed + "/a",
	} {
		run(2, line)
	}
}
