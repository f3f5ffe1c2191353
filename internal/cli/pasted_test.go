package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// adviceSources are the files whose texts tell the user of a chart which flag to add.
var adviceSources = []string{
	"../diagnose/*.go",
	"../diagnose/rules/*.go",
	"../job/chart/fixes.go",
	"../job/run/load.go",
	"../receipt/report/fixes.go",
}

// notForSuite lists the flags in those texts that a suite need not take, each with the reason.
var notForSuite = map[string]string{
	"--argocd-cm":       "only a walk has the finding",
	"--clusters":        "only a walk has the finding",
	"--elements":        "only a walk has the finding",
	"--exclude":         "only a walk has the finding",
	"--plugin":          "only a walk has the finding",
	"--sources":         "only a walk has the finding",
	"--from-values":     "a suite takes the older chart's values from the base revision",
	"--verify-fix":      "it is named in an error of that flag",
	"--cascade":         "it is kubectl's",
	"--previous":        "it is kubectl's",
	"--force-conflicts": "it is for the real delivery",
	"--take-ownership":  "it is Helm's",
	"--wait":            "it is Helm's",
	"-r":                "it is the shell's",

	"--no-cross-namespace-refs": "it is for Flux's controllers",
}

var flagInText = regexp.MustCompile("[\"` (](--[a-z][a-z-]+|-[a-z]\\b)")

// flagsNamedIn lists the flags in a Go file's string literals.
func flagsNamedIn(t *testing.T, file string) (flags []string) {
	t.Helper()

	parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, 0)
	if err != nil {
		t.Fatal(err)
	}

	for node := range ast.Preorder(parsed) {
		if literal, isLiteral := node.(*ast.BasicLit); isLiteral {
			for _, match := range flagInText.FindAllStringSubmatch(literal.Value, -1) {
				flags = append(flags, match[1])
			}
		}
	}
	return flags
}

func TestSuiteTakesEveryFlagThatAFindingNames(t *testing.T) {
	namedIn := map[string]string{}
	for _, pattern := range adviceSources {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Errorf("no file matches %s", pattern)
		}

		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			for _, flag := range flagsNamedIn(t, file) {
				namedIn[flag] = file
			}
		}
	}

	if namedIn["--sync-option"] == "" || namedIn["-n"] == "" {
		t.Errorf("only these flags were found: %v", namedIn)
	}

	flags := newSuite().Flags()
	for flag, file := range namedIn {
		name := strings.TrimLeft(flag, "-")
		isKnown := flags.Lookup(name) != nil || (len(name) == 1 && flags.ShorthandLookup(name) != nil)
		if !isKnown && notForSuite[flag] == "" {
			t.Errorf("%s names %s, which suite does not take. Add it there, or to notForSuite", file, flag)
		}
	}
}
