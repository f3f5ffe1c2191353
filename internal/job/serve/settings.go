package serve

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/reposerver/repository"
	"github.com/argoproj/argo-cd/v3/util/env"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
)

const prefix = "ARGOCD_REPO_SERVER_"

// stockSettings reads the variables that the stock repo-server's command reads.
func stockSettings() (repository.RepoServerInitConstants, error) {
	var invalid error
	size := func(name, otherwise string) resource.Quantity {
		parsed, err := resource.ParseQuantity(env.StringFromEnv(prefix+name, otherwise))
		if err != nil {
			invalid = errors.Join(invalid, fmt.Errorf("%s%s: %w. Give a size such as %s", prefix, name, err, otherwise))
		}
		return parsed
	}

	bytes := func(name, otherwise string) int64 { return new(size(name, otherwise)).Value() }
	on := func(name string) bool { return env.ParseBoolFromEnv(prefix+name, false) }

	constants := repository.RepoServerInitConstants{
		ParallelismLimit: int64(
			env.ParseNumFromEnv(prefix+"PARALLELISM_LIMIT", 2*runtime.GOMAXPROCS(0), 0, math.MaxInt32),
		),

		SubmoduleEnabled:         env.ParseBoolFromEnv(common.EnvGitSubmoduleEnabled, true),
		EnableBuiltinGitConfig:   env.ParseBoolFromEnv(prefix+"ENABLE_BUILTIN_GIT_CONFIG", true),
		AllowOutOfBoundsSymlinks: on("ALLOW_OUT_OF_BOUNDS_SYMLINKS"),
		IncludeHiddenDirectories: on("INCLUDE_HIDDEN_DIRECTORIES"),

		CMPTarExcludedGlobs:         env.StringsFromEnv(prefix+"PLUGIN_TAR_EXCLUSIONS", nil, ";"),
		CMPUseManifestGeneratePaths: on("PLUGIN_USE_MANIFEST_GENERATE_PATHS"),

		MaxCombinedDirectoryManifestsSize: size("MAX_COMBINED_DIRECTORY_MANIFESTS_SIZE", "10M"),
		StreamedManifestMaxTarSize:        bytes("STREAMED_MANIFEST_MAX_TAR_SIZE", "100M"),
		StreamedManifestMaxExtractedSize:  bytes("STREAMED_MANIFEST_MAX_EXTRACTED_SIZE", "1G"),

		HelmManifestMaxExtractedSize:        bytes("HELM_MANIFEST_MAX_EXTRACTED_SIZE", "1G"),
		DisableHelmManifestMaxExtractedSize: on("DISABLE_HELM_MANIFEST_MAX_EXTRACTED_SIZE"),
		HelmRegistryMaxIndexSize:            bytes("HELM_MANIFEST_MAX_INDEX_SIZE", "1G"),
		HelmUserAgent:                       env.StringFromEnv(common.EnvHelmUserAgent, ""),
		HelmChartCacheExpiration:            duration("ARGOCD_REPO_CACHE_EXPIRATION", 24*time.Hour),

		OCIManifestMaxExtractedSize:        bytes("OCI_MANIFEST_MAX_EXTRACTED_SIZE", "1G"),
		DisableOCIManifestMaxExtractedSize: on("DISABLE_OCI_MANIFEST_MAX_EXTRACTED_SIZE"),
		OCIMediaTypes:                      env.StringsFromEnv(prefix+"OCI_LAYER_MEDIA_TYPES", fetch.LayerTypes, ","),
	}

	return constants, invalid
}

func duration(variable string, otherwise time.Duration) time.Duration {
	return env.ParseDurationFromEnv(variable, otherwise, 0, math.MaxInt64)
}

// rendererName holds the settings by which a render may differ or be refused, so that none outlives them.
func rendererName(c repository.RepoServerInitConstants) string {
	return fmt.Sprintln("serve", renderkey.Tools(),
		c.SubmoduleEnabled, c.AllowOutOfBoundsSymlinks, c.IncludeHiddenDirectories,
		c.MaxCombinedDirectoryManifestsSize.Value(),
		c.HelmManifestMaxExtractedSize, c.DisableHelmManifestMaxExtractedSize,
		c.OCIManifestMaxExtractedSize, c.DisableOCIManifestMaxExtractedSize, c.OCIMediaTypes)
}
