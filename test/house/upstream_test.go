package house

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// reliance is a place where we lean on the insides of a project that we embed, in a way that the compiler cannot check.
// Texts are matched in code without its comments, and any run of white space counts as one space.
type reliance struct {
	// ours is a file under internal/, and name is declared in it. A method is written Type.method.
	ours, name string
	why        string
	// module and file say where the evidence is.
	module, file string

	// The texts that both files must hold, those that only theirs must, and those that only ours must.
	bothSay, theySay, weSay []string
	// copies holds a digest of each declaration that we have copied or imitated. In a ConfigMap the names are keys.
	copies digests
}

type digests map[string]string

func TestUpstreamIsAsWeAssume(t *testing.T) {
	folders := moduleFolders(t)

	for _, r := range reliances {
		t.Run(filepath.Base(r.ours)+":"+r.name, func(t *testing.T) {
			t.Parallel()
			if len(r.bothSay)+len(r.theySay)+len(r.copies) == 0 {
				t.Fatal("the entry has no evidence from upstream")
			}

			r.checkOurs(t)

			path := filepath.Join(folders[r.module], r.file)
			if _, err := os.Stat(path); err != nil {
				t.Fatalf("%v\n%s\nFind where that code is now, and compare it with %s.", err, r.why, r.place())
			}
			r.checkTheirs(t, path)
		})
	}
}

func (r reliance) place() string { return r.name + " in internal/" + r.ours }

// checkOurs keeps the table from outliving the code that it describes.
func (r reliance) checkOurs(t *testing.T) {
	ours := readSource(t, "../../internal/"+r.ours)
	if _, declared := ours.declarations[r.name]; !declared {
		t.Errorf("internal/%s no longer declares %s. Correct the entry in reliances_test.go.", r.ours, r.name)
	}

	for _, text := range slices.Concat(r.bothSay, r.weSay) {
		if !ours.says(text) {
			t.Errorf("internal/%s no longer says `%s`. Correct the entry in reliances_test.go.", r.ours, text)
		}
	}
}

func (r reliance) checkTheirs(t *testing.T, path string) {
	theirs := readSource(t, path)
	for _, text := range slices.Concat(r.bothSay, r.theySay) {
		if !theirs.says(text) {
			t.Errorf("%s no longer says `%s`.\n%s\nAdapt %s, then its entry in reliances_test.go.",
				path, text, r.why, r.place())
		}
	}

	for _, name := range slices.Sorted(maps.Keys(r.copies)) {
		code, declared := theirs.declarations[name]
		if !declared {
			t.Errorf("%s no longer declares %s.\n%s\nFind where that code is now, and compare it with %s.",
				path, name, r.why, r.place())
			continue
		}

		sum := sha256.Sum256([]byte(code))
		if digest := fmt.Sprintf("%x", sum[:4]); digest != r.copies[name] {
			t.Errorf("%s in %s has changed.\n%s\nCompare it with %s, then write %q: %q in reliances_test.go.",
				name, path, r.why, r.place(), name, digest)
		}
	}
}

// Go's runtime is no module, and it can be asked directly.
func TestUpstreamRuntimeHasTheMetricsWeSample(t *testing.T) {
	const file = "internal/embedded/controlplane/quiet.go"
	sampled := regexp.MustCompile(`Name: "(/[^"]+)"`).FindAllStringSubmatch(readSource(t, "../../"+file).code, -1)
	if len(sampled) == 0 {
		t.Fatalf("%s names no metric of Go's runtime. Point this test at the file that does.", file)
	}

	for _, match := range sampled {
		isGauge := func(d metrics.Description) bool {
			return d.Name == match[1] && d.Kind == metrics.KindUint64 && !d.Cumulative
		}
		if !slices.ContainsFunc(metrics.All(), isGauge) {
			t.Errorf("Go's runtime has no gauge %s. Adapt awaitQuiet in %s.", match[1], file)
		}
	}
}

// moduleFolders finds the source of every module in the table.
func moduleFolders(t *testing.T) map[string]string {
	t.Helper()
	folders := map[string]string{}
	for _, r := range reliances {
		folders[r.module] = ""
	}

	var complaints bytes.Buffer
	list := exec.Command("go", "list", "-m", "-f", "{{.Path}} {{.Dir}}")
	list.Args = slices.AppendSeq(list.Args, maps.Keys(folders))
	list.Stderr = &complaints
	lines, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &complaints)
	}

	for line := range strings.Lines(string(lines)) {
		module, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		if folder == "" {
			t.Fatalf("%s is not in the module cache. Run `go mod download`.", module)
		}
		folders[module] = folder
	}
	return folders
}

// source is a file without its comments and its layout.
type source struct {
	code         string
	declarations map[string]string
}

// says reports whether the code holds the text as whole words, so that 128 does not match 1280.
func (s source) says(text string) bool {
	pattern := regexp.QuoteMeta(oneLine(text))
	if wordAtStart.MatchString(text) {
		pattern = `\b` + pattern
	}
	if wordAtEnd.MatchString(text) {
		pattern += `\b`
	}
	return regexp.MustCompile(pattern).MatchString(s.code)
}

var (
	wordAtStart = regexp.MustCompile(`^\w`)
	wordAtEnd   = regexp.MustCompile(`\w$`)
)

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func readSource(t *testing.T, path string) source {
	t.Helper()
	if filepath.Ext(path) == ".yaml" {
		return readConfigMap(t, path)
	}

	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution) // this mode drops comments
	if err != nil {
		t.Fatal(err)
	}

	var code []string
	declarations := map[string]string{}
	for _, declaration := range file.Decls {
		var printed strings.Builder
		if err := printer.Fprint(&printed, files, declaration); err != nil {
			t.Fatal(err)
		}

		text := oneLine(printed.String())
		code = append(code, text)
		for _, name := range namesIn(declaration) {
			declarations[name] = text
		}
	}
	return source{code: strings.Join(code, " "), declarations: declarations}
}

// namesIn lists the function, or all the types, constants and variables, that one declaration holds.
func namesIn(declaration ast.Decl) (names []string) {
	if function, is := declaration.(*ast.FuncDecl); is {
		return []string{receiverOf(function) + function.Name.Name}
	}

	for _, spec := range declaration.(*ast.GenDecl).Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			names = append(names, spec.Name.Name)
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				names = append(names, name.Name)
			}
		}
	}
	return names
}

// receiverOf returns "Type." for a method, and nothing for a function.
func receiverOf(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return ""
	}

	for node := range ast.Preorder(function.Recv.List[0].Type) {
		if name, is := node.(*ast.Ident); is {
			return name.Name + "."
		}
	}
	return ""
}

// readConfigMap takes each key of a ConfigMap as a declaration.
func readConfigMap(t *testing.T, path string) source {
	t.Helper()
	var configMap struct{ Data map[string]string }
	if err := yaml.Unmarshal([]byte(textOf(t, path)), &configMap); err != nil {
		t.Fatalf("%s: %v", path, err)
	}

	comment := regexp.MustCompile(`(?m)^\s*#.*`)
	declarations := map[string]string{}
	for key, value := range configMap.Data {
		declarations[key] = oneLine(comment.ReplaceAllString(value, ""))
	}
	return source{code: fmt.Sprint(declarations), declarations: declarations}
}
