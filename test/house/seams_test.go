package house

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// inspect visits each node of some files of a folder.
func inspect(t *testing.T, dir string, names []string, visit func(where token.Position, node ast.Node)) {
	t.Helper()

	files := token.NewFileSet()
	for _, name := range names {
		file, err := parser.ParseFile(files, filepath.Join(dir, name), nil, 0)
		if err != nil {
			t.Fatal(err)
		}

		for node := range ast.Preorder(file) {
			visit(files.Position(node.Pos()), node)
		}
	}
}

// compared lists the expressions against which a node compares something.
func compared(node ast.Node) []ast.Expr {
	switch node := node.(type) {
	case *ast.BinaryExpr:
		if node.Op == token.EQL || node.Op == token.NEQ {
			return []ast.Expr{node.X, node.Y}
		}
	case *ast.CaseClause:
		return node.List
	case *ast.CallExpr:
		if slices.Contains([]string{"slices.Contains", "slices.Index", "slices.Equal"}, types.ExprString(node.Fun)) {
			return node.Args
		}
	}
	return nil
}

// names reports whether an expression spells out one of some names, as a constant of a package or as a string.
func names[Name ~string](expression ast.Expr, pkg string, all []Name) bool {
	// A function's arguments may be any words.
	_, isCall := expression.(*ast.CallExpr)

	for node := range ast.Preorder(expression) {
		text := ""
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if types.ExprString(node.X) == pkg {
				text = strings.ToLower(node.Sel.Name)
			}
		case *ast.BasicLit:
			if !isCall {
				text, _ = strconv.Unquote(node.Value)
			}
		}

		if slices.Contains(all, Name(text)) {
			return true
		}
	}
	return false
}

func TestCodeAsksForTraitsAndNotForNames(t *testing.T) {
	// As a string, "kind" is far more often an object's field.
	isField := func(expression ast.Expr) bool { return strings.Contains(types.ExprString(expression), `"kind"`) }

	for name, pkg := range ourPackages(t) {
		inspect(t, pkg.Dir, pkg.GoFiles, func(where token.Position, node ast.Node) {
			for _, expression := range compared(node) {
				if !isUnder(name, "leg") && names(expression, "legs", legs.All()) {
					t.Errorf("%s branches on a leg's name. Ask for a trait of model/legs", where)
				}
				if !isUnder(name, "cluster") && !isField(expression) && names(expression, "clusters", clusters.All()) {
					t.Errorf("%s asks which cluster it is. Ask for a trait of model/clusters", where)
				}
			}
		})
	}
}

// declaredRule is a rule's variable, as its source has it.
type declaredRule struct {
	variable string
	hasCheck bool
}

// declaredRules finds each `var X = define(Rule{...})`.
func declaredRules(t *testing.T) (all []declaredRule) {
	t.Helper()

	pkg := ourPackages(t)["diagnose/rules"]
	inspect(t, pkg.Dir, pkg.GoFiles, func(_ token.Position, node ast.Node) {
		spec, isVariable := node.(*ast.ValueSpec)
		if !isVariable || len(spec.Values) != 1 || !strings.HasPrefix(types.ExprString(spec.Values[0]), "define(") {
			return
		}

		rule := declaredRule{variable: spec.Names[0].Name}
		for node := range ast.Preorder(spec) {
			if field, is := node.(*ast.KeyValueExpr); is && types.ExprString(field.Key) == "Check" {
				rule.hasCheck = true
			}
		}
		all = append(all, rule)
	})

	if len(all) != len(rules.All()) {
		t.Fatalf("found the variables of %d rules, and there are %d", len(all), len(rules.All()))
	}
	return all
}

func TestEachRuleHasATestThatFiresAndOneThatDoesNot(t *testing.T) {
	called := map[string]bool{}
	for _, pkg := range ourPackages(t) {
		inspect(t, pkg.Dir, slices.Concat(pkg.TestGoFiles, pkg.XTestGoFiles), func(_ token.Position, node ast.Node) {
			if call, is := node.(*ast.CallExpr); is && len(call.Args) > 1 {
				called[types.ExprString(call.Fun)+" "+types.ExprString(call.Args[1])] = true
			}
		})
	}

	for _, rule := range declaredRules(t) {
		for _, assertion := range []string{"ruletest.Fires", "ruletest.Quiet"} {
			if !called[assertion+" rules."+rule.variable] {
				t.Errorf("no test under internal/ calls %s(t, rules.%s, ...)", assertion, rule.variable)
			}
		}
	}
}

func TestEachCheckIsAmongTheSteps(t *testing.T) {
	steps := textOf(t, "../../internal/diagnose/rules/check.go")

	for _, rule := range declaredRules(t) {
		if rule.hasCheck && !strings.Contains(steps, rule.variable+".Run") {
			t.Errorf("the Check of %s never runs. Add %[1]s.Run to a list in check.go", rule.variable)
		}
	}
}

func TestRuleIDsAreUnique(t *testing.T) {
	seen := map[string]bool{}
	for _, rule := range rules.All() {
		if seen[string(rule.ID)] {
			t.Errorf("two rules have the ID %s", rule.ID)
		}
		seen[string(rule.ID)] = true
	}
}
