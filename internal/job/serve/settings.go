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

const envPrefix = "ARGOCD_REPO_SERVER_"

// stockSettings reads the variables that the stock repo-server's command reads.
func stockSettings() (repository.RepoServerInitConstants, error) {
	var invalid error
	size := func(name, fallback string) resource.Quantity {
		parsed, err := resource.ParseQuantity(env.StringFromEnv(envPrefix+name, fallback))
		if err != nil {
			err = fmt.Errorf("%s%s: %w. Give a size such as %s", envPrefix, name, err, fallback)
			invalid = errors.Join(invalid, err)
		}
		return parsed
	}

	bytes := func(name, fallback string) int64 {
		quantity := size(name, fallback)
		return quantity.Value()
	}
	enabled := func(name string) bool { return env.ParseBoolFromEnv(envPrefix+name, false) }

	parallelism := env.ParseNumFromEnv(envPrefix+"PARALLELISM_LIMIT", 2*runtime.GOMAXPROCS(0), 0, math.MaxInt32)
	layerTypes := env.StringsFromEnv(envPrefix+"OCI_LAYER_MEDIA_TYPES", fetch.LayerTypes, ",")

	constants := repository.RepoServerInitConstants{
		ParallelismLimit: int64(parallelism),

		SubmoduleEnabled:         env.ParseBoolFromEnv(common.EnvGitSubmoduleEnabled, true),
		EnableBuiltinGitConfig:   env.ParseBoolFromEnv(envPrefix+"ENABLE_BUILTIN_GIT_CONFIG", true),
		AllowOutOfBoundsSymlinks: enabled("ALLOW_OUT_OF_BOUNDS_SYMLINKS"),
		IncludeHiddenDirectories: enabled("INCLUDE_HIDDEN_DIRECTORIES"),

		CMPTarExcludedGlobs:         env.StringsFromEnv(envPrefix+"PLUGIN_TAR_EXCLUSIONS", nil, ";"),
		CMPUseManifestGeneratePaths: enabled("PLUGIN_USE_MANIFEST_GENERATE_PATHS"),

		MaxCombinedDirectoryManifestsSize: size("MAX_COMBINED_DIRECTORY_MANIFESTS_SIZE", "10M"),
		StreamedManifestMaxTarSize:        bytes("STREAMED_MANIFEST_MAX_TAR_SIZE", "100M"),
		StreamedManifestMaxExtractedSize:  bytes("STREAMED_MANIFEST_MAX_EXTRACTED_SIZE", "1G"),

		HelmManifestMaxExtractedSize:        bytes("HELM_MANIFEST_MAX_EXTRACTED_SIZE", "1G"),
		DisableHelmManifestMaxExtractedSize: enabled("DISABLE_HELM_MANIFEST_MAX_EXTRACTED_SIZE"),
		HelmRegistryMaxIndexSize:            bytes("HELM_MANIFEST_MAX_INDEX_SIZE", "1G"),
		HelmUserAgent:                       env.StringFromEnv(common.EnvHelmUserAgent, ""),
		HelmChartCacheExpiration:            duration("ARGOCD_REPO_CACHE_EXPIRATION", 24*time.Hour),

		OCIManifestMaxExtractedSize:        bytes("OCI_MANIFEST_MAX_EXTRACTED_SIZE", "1G"),
		DisableOCIManifestMaxExtractedSize: enabled("DISABLE_OCI_MANIFEST_MAX_EXTRACTED_SIZE"),
		OCIMediaTypes:                      layerTypes,
	}

	return constants, invalid
}

func duration(variable string, fallback time.Duration) time.Duration {
	return env.ParseDurationFromEnv(variable, fallback, 0, math.MaxInt64)
}

// rendererName names the tools and the settings by which a render may differ or be refused. It goes into the cache's
// keys, so that no cached render outlives a change to them.
func rendererName(c repository.RepoServerInitConstants) string {
	return fmt.Sprintln("serve", renderkey.Tools(),
		c.SubmoduleEnabled, c.AllowOutOfBoundsSymlinks, c.IncludeHiddenDirectories,
		c.MaxCombinedDirectoryManifestsSize.Value(),
		c.HelmManifestMaxExtractedSize, c.DisableHelmManifestMaxExtractedSize,
		c.OCIManifestMaxExtractedSize, c.DisableOCIManifestMaxExtractedSize, c.OCIMediaTypes)
}
