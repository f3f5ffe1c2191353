package chart

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// --out may lie inside a chart's folder. What rehearse writes there must not make the next run's chart another.

var (
	// receiptFile matches, after a receipt's folder, the files that belong to it.
	receiptFile = regexp.MustCompile(
		`^(.*/)?(receipt\.yaml|inputs\.sha256|artifacts/([a-z-]+-[0-9a-f]{12}\.yaml|no-receipt\.txt|earlier-receipt\.txt))$`,
	)
	renderFile = regexp.MustCompile(`^(.*/)?(index\.yaml|\.rendering|manifests/[^/]+|secrets/[^/]+)$`)
	resultKind = regexp.MustCompile(`(?m)^kind: (\w+Receipt|Suite\w*|Render)\r?$`)
)

// kindOf is the kind of a file of results, or "".
func kindOf(file *archive.BufferedFile) string {
	if !bytes.HasPrefix(file.Data, []byte("apiVersion: "+userfile.APIVersion)) || isDelivered(file.Name) {
		return ""
	}
	if match := resultKind.FindSubmatch(file.Data); match != nil {
		return string(match[1])
	}
	return ""
}

// isDelivered reports whether Helm would deliver a file, whoever wrote it.
func isDelivered(name string) bool {
	return strings.HasPrefix(name, "templates/") || strings.HasPrefix(name, "crds/")
}

// withoutReceipts drops the receipts of earlier runs, and their artifacts.
func withoutReceipts(files []*archive.BufferedFile) []*archive.BufferedFile {
	folders := map[string]bool{}
	for _, file := range files {
		isUnfinished := strings.HasSuffix(file.Name, "artifacts/no-receipt.txt")
		if match := receiptFile.FindStringSubmatch(file.Name); match != nil && (isUnfinished || kindOf(file) != "") {
			folders[match[1]] = true
		}
	}

	return slices.DeleteFunc(files, func(file *archive.BufferedFile) bool {
		match := receiptFile.FindStringSubmatch(file.Name)
		return (match != nil && folders[match[1]]) || strings.HasPrefix(kindOf(file), "Suite")
	})
}

// withoutRenders is for the chart's digest alone, as a template may well read a render that the chart holds.
func withoutRenders(files []*archive.BufferedFile) []*archive.BufferedFile {
	folders := map[string]bool{}
	for _, file := range files {
		if folder, name := path.Split(file.Name); name == ".rendering" || kindOf(file) == "Render" {
			folders[folder] = true
		}
	}

	return slices.DeleteFunc(slices.Clone(files), func(file *archive.BufferedFile) bool {
		match := renderFile.FindStringSubmatch(file.Name)
		return match != nil && folders[match[1]]
	})
}
