package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// watch saves another small chart over the last three times under `--watch`, and returns the mean seconds from
// a save to its verdict. If warm, it saves podinfo, and only once the spare clusters are ready. If not, it saves
// the moment that the last verdict is out, so that the figure includes the start of the clusters.
func (b *bench) watch(warm bool) (float64, error) {
	charts := []string{"podinfo-6.7.0", "coredns-1.46.2", "metrics-server-3.13.1", "podinfo-6.14.1"}
	if warm {
		charts = []string{"podinfo-6.7.0", "podinfo-6.14.1", "podinfo-6.14.1", "podinfo-6.14.1"}
	}

	file := filepath.Join(b.dir, "watched.tgz")
	save := func(name string) error {
		data, err := os.ReadFile(b.data.Chart(name))
		return errors.Join(err, userfile.WriteAtomic(file, data, 0o644))
	}

	command := exec.Command(b.binary, "chart", file, "--watch", "-o", "json")
	stdout, _ := command.StdoutPipe()
	stderr, _ := command.StderrPipe()
	if err := errors.Join(save(charts[0]), command.Start()); err != nil {
		return 0, err
	}
	defer func() {
		_ = command.Process.Signal(os.Interrupt)
		_ = command.Wait()
	}()

	warmed := make(chan struct{}, len(charts))
	go func() {
		defer close(warmed)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "Watching") {
				warmed <- struct{}{}
			}
		}
	}()

	receipts := json.NewDecoder(stdout)
	var total time.Duration
	for i, name := range charts {
		if i > 0 && warm {
			<-warmed
		}

		start := time.Now()
		if i > 0 {
			if err := save(name); err != nil {
				return 0, err
			}
		}

		var verdict receipt.Chart
		if err := receipts.Decode(&verdict); err != nil || verdict.Spec.Result != finding.Pass {
			return 0, errors.Join(fmt.Errorf("%s did not pass", name), err)
		}
		if i > 0 {
			total += time.Since(start)
		}
	}

	return total.Seconds() / float64(len(charts)-1), nil
}
