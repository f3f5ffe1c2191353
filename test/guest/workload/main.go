// Command workload is the program in the test cluster's images. Each subcommand behaves, or misbehaves, as real
// containers do. What a shell can do is left to the BusyBox beside it.
package main

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"runtime"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)

	commands := map[string]func() error{"serve": serve, "call": call, "webhook": webhook}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		idle()
		return
	}

	command := commands[os.Args[1]]
	os.Args = os.Args[1:]
	if err := command(); err != nil {
		log.Fatal(err)
	}
}

// idle is for charts that give no command.
func idle() {
	for {
		time.Sleep(time.Hour)
	}
}

// serve answers /healthz, once it has used some memory and some CPU time.
func serve() error {
	address := flag.String("listen", ":8080", "the address")
	megabytes := flag.Int("memory", 0, "the MiB to fill first")
	work := flag.Duration("work", 0, "the CPU time to use first")
	flag.Parse()

	log.Print("warming up")
	held := bytes.Repeat([]byte{1}, *megabytes<<20)
	defer runtime.KeepAlive(held)

	for cpuTime() < *work {
		sha256.Sum256(make([]byte, 1<<16))
	}

	log.Print("listening on ", *address)
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	return http.ListenAndServe(*address, nil)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// call makes one request to the API server as the pod's ServiceAccount, and fails with the server's message.
func call() error {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"

	method := flag.String("method", http.MethodGet, "the request's method")
	body := flag.String("body", "", "the request's JSON")
	stay := flag.Bool("stay", false, "go on running afterwards, even after a refusal")
	flag.Parse()

	token, noToken := os.ReadFile(account + "token")
	authority, noAuthority := os.ReadFile(account + "ca.crt")
	url := "https://" + os.Getenv("KUBERNETES_SERVICE_HOST") + flag.Arg(0)
	request, noRequest := http.NewRequest(*method, url, bytes.NewBufferString(*body))
	if err := errors.Join(noToken, noAuthority, noRequest); err != nil {
		return err
	}

	request.Header.Set("Authorization", "Bearer "+string(token))
	request.Header.Set("Content-Type", "application/json")

	err := send(request, authority)
	if *stay {
		log.Print("the call has ended: ", err)
		idle()
	}
	return err
}

func send(request *http.Request, authority []byte) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}

	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if response.StatusCode < http.StatusBadRequest || response.StatusCode == http.StatusConflict {
		return nil
	}

	var status struct{ Message string }
	_ = json.NewDecoder(response.Body).Decode(&status) // without one the code says enough
	return fmt.Errorf("%s: %s", response.Status, status.Message)
}

// webhook is an admission webhook that refuses each object in which a word occurs.
func webhook() error {
	word := flag.String("refuse", "", "the word")
	flag.Parse()

	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct {
				UID, Name string
				Object    json.RawMessage
			}
		}
		body, _ := io.ReadAll(r.Body)
		if json.Unmarshal(body, &review) != nil {
			return // a probe
		}

		allowed := !bytes.Contains(review.Request.Object, []byte(*word))
		log.Printf("reviewed %s: allowed=%t", review.Request.Name, allowed)

		const answer = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
			"response": {"uid": %q, "allowed": %t, "status": {"message": %q}}}`
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, answer, review.Request.UID, allowed, *word+" is not allowed here")
	})
	return http.ListenAndServeTLS(":8443", "/tls/tls.crt", "/tls/tls.key", nil)
}
