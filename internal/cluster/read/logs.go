package read

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/rehearse/rehearse/internal/model/snapshot"
)

const (
	// logLines is far more than a finding shows, so that a secret of many lines is masked before the log is cut.
	logLines = 200
	logBytes = 4 << 20
	// logFreshness is how long the log of a running container counts as current.
	logFreshness = time.Second
)

// Logs reads the ends of containers' logs, and reads none again that cannot have changed.
type Logs struct {
	client kubernetes.Interface

	mu   sync.Mutex
	read map[containerRun]readLog
}

// containerRun is one run of a container.
type containerRun struct {
	id       string
	hasEnded bool
}

type readLog struct {
	text string
	at   time.Time
}

// NewLogs reads nothing yet.
func NewLogs(client kubernetes.Interface) *Logs {
	return &Logs{client: client, read: map[containerRun]readLog{}}
}

// AddTo returns a snapshot that also has the logs of some pods. A log that cannot be read is left out.
func (l *Logs) AddTo(ctx context.Context, s *snapshot.Snapshot, pods []*corev1.Pod) *snapshot.Snapshot {
	withLogs := *s
	withLogs.Logs = map[snapshot.Container]string{}

	var reads errgroup.Group
	reads.SetLimit(8)
	for _, pod := range pods {
		for _, status := range snapshot.Statuses(pod) {
			reads.Go(func() error {
				text, known := l.of(ctx, pod, status)

				l.mu.Lock()
				defer l.mu.Unlock()
				if known {
					withLogs.Logs[snapshot.Container{Pod: pod.UID, Name: status.Name}] = text
				}
				return nil
			})
		}
	}

	_ = reads.Wait() // none returns an error
	return &withLogs
}

// of returns the log of the run that has ended last, which says why. Without one it is that of the present run.
func (l *Logs) of(ctx context.Context, pod *corev1.Pod, status corev1.ContainerStatus) (text string, known bool) {
	options := &corev1.PodLogOptions{Container: status.Name, TailLines: new(int64(logLines))}
	run := containerRun{id: status.ContainerID, hasEnded: status.State.Terminated != nil}
	if last := status.LastTerminationState.Terminated; last != nil && !run.hasEnded {
		run = containerRun{id: last.ContainerID, hasEnded: true}
		options.Previous = true
	}
	if run.id == "" {
		return "", false
	}

	l.mu.Lock()
	earlier, known := l.read[run]
	l.mu.Unlock()
	if known && (run.hasEnded || time.Since(earlier.at) < logFreshness) {
		return earlier.text, true
	}

	text, err := l.fetch(ctx, pod, options)
	if err != nil {
		return earlier.text, known
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.read[run] = readLog{text: text, at: time.Now()}
	return text, true
}

func (l *Logs) fetch(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()

	stream, err := l.client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Close()

	data, err := io.ReadAll(io.LimitReader(stream, logBytes))
	if len(data) == logBytes {
		data = data[:bytes.LastIndexByte(data, '\n')+1] // part of a line may be part of a secret
	}

	// A kubelet says this with the status 200, if the runtime has just removed the container.
	if bytes.HasPrefix(data, []byte("unable to retrieve container logs for ")) {
		return "", errors.New(string(data))
	}
	return string(data), err
}
