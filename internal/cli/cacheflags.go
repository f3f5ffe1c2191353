package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rehearse/rehearse/internal/gitops/cache"
)

const defaultCacheSize = 1 << 30

// cacheFlags adds the flags of the cache to a command that ends.
func cacheFlags(command *cobra.Command, options *cache.Options) {
	cacheFolderFlags(command, options)
	command.Flags().
		BoolVar(&options.Off, "no-cache", false, "reuse nothing of an earlier run, and keep nothing for a later")
}

func cacheFolderFlags(command *cobra.Command, options *cache.Options) {
	options.Size = defaultCacheSize

	flags := command.Flags()
	flags.StringVar(&options.Dir, "cache-dir", "",
		"the `DIR` for the cache (default: rehearse in the user's cache folder)")
	flags.Var((*byteSize)(&options.Size), "cache-size", "the most that it holds; 0 keeps nothing")
}

// byteSize is a flag that takes a Kubernetes quantity, such as 500Mi.
type byteSize int64

func (b *byteSize) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}

func (*byteSize) Type() string { return "SIZE" }

func (b *byteSize) Set(text string) error {
	size, err := resource.ParseQuantity(text)
	if err != nil || size.Sign() < 0 {
		return errors.New("give a size such as 500Mi")
	}
	*b = byteSize(size.Value())
	return nil
}
