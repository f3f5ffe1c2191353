package userfile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// Interrupted returns a context that ends when the process first receives SIGINT, SIGTERM or SIGHUP.
var Interrupted = sync.OnceValue(func() context.Context {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	return ctx
})

// Interruptible runs work, which takes no context, and returns early if ctx ends. The work then goes on unobserved.
func Interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()

	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// Lock takes an exclusive lock on a folder. It waits until no other rehearse holds the lock, or until an interrupt.
func Lock(dir string) (unlock func(), err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}

	descriptor := int(folder.Fd())
	err = syscall.Flock(descriptor, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		waitForLock := func() (any, error) { return nil, syscall.Flock(descriptor, syscall.LOCK_EX) }
		_, err = Interruptible(Interrupted(), waitForLock)
	}

	unlock = func() { _ = folder.Close() } // nothing was written to it
	if err != nil {
		unlock()
		return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
	}
	return unlock, nil
}

// LockIfAble is Lock for a caller that can go on without the lock, as not every file system has locks. It fails
// only at an interrupt.
func LockIfAble(dir string) (unlock func(), err error) {
	unlock, err = Lock(dir)
	if err != nil && Interrupted().Err() == nil {
		return func() {}, nil
	}
	return unlock, err
}
