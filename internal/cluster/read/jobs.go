package read

import (
	"context"
	"maps"
	"slices"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// Jobs remembers how Jobs have ended. One with a TTL can end and be removed between two reads.
type Jobs struct {
	mu    sync.Mutex
	ended map[object.Key]*object.Object
}

// WatchJobs follows the Jobs of some namespaces until ctx ends, as far as the identity may.
func (c *Cluster) WatchJobs(ctx context.Context, namespaces []string) (*Jobs, error) {
	jobs := &Jobs{ended: map[object.Key]*object.Object{}}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		resource := c.client.Resource(batchv1.SchemeGroupVersion.WithResource("jobs")).Namespace(namespace)
		list, err := resource.List(ctx, metav1.ListOptions{})
		if refusal.IsDeniedRead(err) {
			continue // its Jobs then show as unread
		}
		if err != nil {
			return nil, c.readError(err)
		}

		for i := range list.Items {
			jobs.Note(&list.Items[i])
		}

		events, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(),
			&cache.ListWatch{WatchFuncWithContext: resource.Watch})
		if err != nil {
			return nil, c.readError(err)
		}

		go jobs.follow(events)
	}
	return jobs, nil
}

func (j *Jobs) follow(events watch.Interface) {
	for event := range events.ResultChan() {
		if job, is := event.Object.(*object.Object); is && event.Type != watch.Error {
			j.Note(job)
		}
	}
}

// Note takes in a Job as it has just been seen.
func (j *Jobs) Note(job *object.Object) {
	j.mu.Lock()
	defer j.mu.Unlock()

	key := object.KeyOf(job)
	if hasEnded(job) {
		j.ended[key] = job.DeepCopy()
		j.ended[key].SetDeletionTimestamp(nil)
	} else if known := j.ended[key]; known != nil && known.GetUID() != job.GetUID() {
		delete(j.ended, key)
	}
}

// Ended lists the Jobs that have ended, as they were last.
func (j *Jobs) Ended() []*object.Object {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Values(j.ended))
}

func hasEnded(job *object.Object) bool {
	return object.ConditionOf(job, "Complete").True() || object.ConditionOf(job, "Failed").True()
}
