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

// --out may lie inside a chart's folder. The files that rehearse writes there must not change the chart that the next
// run sees.

var (
	// receiptFile matches the files of a receipt. As in renderFile, the first group is the folder.
	receiptFile = regexp.MustCompile(`^(.*/)?(receipt\.yaml|inputs\.sha256|` +
		`artifacts/([a-z-]+-[0-9a-f]{12}\.yaml|no-receipt\.txt|earlier-receipt\.txt))$`)
	renderFile = regexp.MustCompile(`^(.*/)?(index\.yaml|\.rendering|manifests/[^/]+|secrets/[^/]+)$`)
	resultKind = regexp.MustCompile(`(?m)^kind: (\w+Receipt|Suite\w*|Render)\r?$`)
)

// kindOf returns the kind of a result file that rehearse wrote, or "" for any other file.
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
		match := receiptFile.FindStringSubmatch(file.Name)
		if match != nil && (isUnfinished || kindOf(file) != "") {
			folders[match[1]] = true
		}
	}

	return slices.DeleteFunc(files, func(file *archive.BufferedFile) bool {
		match := receiptFile.FindStringSubmatch(file.Name)
		belongsToReceipt := match != nil && folders[match[1]]
		return belongsToReceipt || strings.HasPrefix(kindOf(file), "Suite")
	})
}

// withoutRenders drops the files of earlier renders. It is used only for the chart's digest. The chart keeps the files,
// because a template may read a render that the chart holds.
func withoutRenders(files []*archive.BufferedFile) []*archive.BufferedFile {
	folders := map[string]bool{}
	for _, file := range files {
		folder, name := path.Split(file.Name)
		if name == ".rendering" || kindOf(file) == "Render" {
			folders[folder] = true
		}
	}

	return slices.DeleteFunc(slices.Clone(files), func(file *archive.BufferedFile) bool {
		match := renderFile.FindStringSubmatch(file.Name)
		return match != nil && folders[match[1]]
	})
}

// withoutGit drops git's own files from a chart that is a whole repository. It too is used only for the digest, which
// must be the same in every clone. The chart keeps the files, because Helm stores them in the release.
func withoutGit(files []*archive.BufferedFile) []*archive.BufferedFile {
	return slices.DeleteFunc(slices.Clone(files), func(file *archive.BufferedFile) bool {
		return file.Name == ".git" || strings.HasPrefix(file.Name, ".git/")
	})
}
