package wiring

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Host is a name that stands in a text where an address would.
type Host struct {
	// Name is as it is written, and Port is 0 if none is.
	Name string
	Port int32
}

// Call is an edge from a workload to a name that the cluster's DNS would have to know.
type Call struct {
	Host
	Text Text
	// Service is the one that the name stands for. It need not exist.
	Service object.Key
	// ToPod is true for the name of a pod under the Service.
	ToPod bool
}

// Calls lists the names of Services that a workload's containers are told.
func (g *Graph) Calls(template *workload.Template) (calls []Call) {
	for _, text := range g.Texts(template) {
		for _, host := range g.hostsOf(text) {
			if call, isInCluster := g.resolve(template, host); isInCluster {
				call.Text = text
				call.Port = cmp.Or(call.Port, g.portBeside(template, call))
				calls = append(calls, call)
			}
		}
	}
	return calls
}

// portBeside is the value of DB_PORT for a call by DB_HOST, or 0. For a pod's own Service that may be where it listens.
func (g *Graph) portBeside(caller *workload.Template, call Call) int32 {
	prefix, isHost := strings.CutSuffix(call.Text.Name, "HOST")
	service := g.Service(call.Service.Namespace, call.Service.Name)
	if !isHost || prefix == "" || call.Text.Value != call.Name || service == nil || g.Serves(service, caller) {
		return 0
	}

	var ports []string
	for _, text := range g.Texts(caller) {
		if text.Name == prefix+"PORT" {
			ports = append(ports, text.Value)
		}
	}

	// Several containers may each have their own.
	if len(slices.Compact(ports)) != 1 {
		return 0
	}
	port, _ := strconv.ParseUint(ports[0], 10, 16)
	return int32(port)
}

// hostsOf remembers its results, because many workloads may read one long file.
func (g *Graph) hostsOf(text Text) []Host {
	id := text.In.String() + text.Path.String()

	hosts, known := g.hosts[id]
	if !known {
		hosts = HostsIn(text.Name, text.Value)
		g.hosts[id] = hosts
	}
	return hosts
}

var podOfSet = regexp.MustCompile(`-\d+$`)

// resolve reads a name as a pod's resolver would. It returns false for one outside the cluster, or of the pod itself.
func (g *Graph) resolve(from *workload.Template, host Host) (Call, bool) {
	inCluster, _, isQualified := strings.Cut(host.Name+".", ".svc.")
	parts := strings.Split(strings.TrimSuffix(inCluster, "."), ".")
	last := len(parts) - 1

	call := func(namespace, name string, toPod bool) (Call, bool) {
		return Call{Host: host, Service: object.Core("Service", namespace, name), ToPod: toPod}, true
	}

	switch {
	case isOwnName(from, host.Name):
		return Call{}, false
	case isQualified && last > 0:
		return call(parts[last], parts[last-1], last > 1)
	case isQualified:
		return Call{}, false
	case last == 0:
		return call(from.Namespace, parts[0], false)
	case last == 1 && podOfSet.MatchString(parts[0]) && g.Service(parts[1], parts[0]) == nil:
		return call(from.Namespace, parts[1], true)
	case last <= 2 && g.Find(object.Core("Namespace", "", parts[last])) != nil:
		return call(parts[last], parts[last-1], last > 1)
	}
	return Call{}, false
}

// isOwnName reports whether a pod's /etc/hosts has a name.
func isOwnName(template *workload.Template, name string) bool {
	hasName := func(alias corev1.HostAlias) bool { return slices.Contains(alias.Hostnames, name) }
	isOwnPod := template.Owner.Kind == "StatefulSet" && podOfSet.MatchString(name) &&
		podOfSet.ReplaceAllString(name, "") == template.Owner.Name

	return name == "localhost" || name == template.Spec.Hostname || isOwnPod ||
		slices.ContainsFunc(template.Spec.HostAliases, hasName)
}

const addressWords = `hosts?|hostnames?|addr|address|addresses|servers?|endpoints?|brokers?|urls?|uris?`

var (
	// word matches a host name with its port, and with all that sticks to it and would make it another name.
	word = regexp.MustCompile(`[\w.$%*{}()<>-]+(?::\d{2,5}\b)?`)
	// hostName matches a name without such parts.
	hostName = regexp.MustCompile(`^[a-z][a-z0-9-]*[a-z0-9](\.[a-z0-9-]+)*\.?$`)
	// underService matches the end of a name whose first label is only known when the pod runs.
	underService = regexp.MustCompile(`\.([a-z][a-z0-9-]*\.[a-z0-9-]+\.svc)(\.[a-z.]+)?$`)

	// restOfScheme matches what follows "http" in a URL, or "jdbc".
	restOfScheme = regexp.MustCompile(`^(:[a-z]+)*://`)

	// These match what comes before a host: the start of a URL, the name of a setting, or a command that takes one.
	inURL     = regexp.MustCompile(`(?i)([a-z][a-z0-9+]*):///?([^\s/"']*[@,])?$`)
	ofSetting = regexp.MustCompile(
		`((^|[^A-Za-z]|PG|DB|db)(?i:` + addressWords + `)|[a-z](Host|Addr|Address|Url|URL))` +
			`(["']?\s*[:=]\s*["'\[]*|\s+)([\w.:-]+, ?)*$`,
	)
	ofCommand = regexp.MustCompile(`(\b(nc|ncat|nslookup|getent hosts|wait-for(-it)?(\.sh)?)` +
		`(\s+-\w+(\s+\d+)?)*|\s-h)\s+["']?$`)
	// ofProxy matches a line of nginx's or HAProxy's that names one of a group's servers.
	ofProxy = regexp.MustCompile(`^\s*server\s+(\S+\s+)?$`)

	// otherSchemes have no host after their two slashes.
	otherSchemes = []string{"abfs", "env", "file", "gcs", "gs", "kubernetes", "s3", "s3a", "secret", "spiffe", "unix"}
	// otherSettings are named like an address, and hold none.
	otherSettings = regexp.MustCompile(`(?i)virtual.?host|allowed.?hosts|trusted.?hosts|no.?proxy`)
)

// longestLine is where a text stops being a setting that someone wrote.
const longestLine = 4096

// HostsIn finds the hosts in a variable, in an entry or, without a name, in a command line.
func HostsIn(name, value string) (hosts []Host) {
	isFile := name != "" && strings.Contains(strings.TrimSpace(value), "\n")
	if name != "" && !isFile {
		value = name + "=" + value
	}

	for line := range strings.Lines(value) {
		line, _, _ = strings.Cut(" "+line, " #")
		if len(line) > longestLine || otherSettings.MatchString(line) ||
			strings.HasPrefix(strings.TrimSpace(line), "//") {
			continue
		}

		for _, span := range word.FindAllStringIndex(line, -1) {
			host, isHost := hostAt(line, span[0], span[1], isFile)

			// nginx calls a group of servers by a name of its own.
			if isHost && !slices.Contains(hosts, host) && !strings.Contains(value, "upstream "+host.Name+" ") {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

func hostAt(line string, start, end int, isFile bool) (Host, bool) {
	before := line[max(0, start-200):start]
	after := line[end:]

	name, digits, _ := strings.Cut(strings.TrimRight(line[start:end], ")"), ":")
	port, _ := strconv.ParseUint(digits, 10, 16)
	host := Host{Name: strings.TrimSuffix(name, "."), Port: int32(port)}

	if !hostName.MatchString(name) {
		match := underService.FindStringSubmatch(name)
		if match == nil {
			return Host{}, false
		}
		return Host{Name: "*." + match[1]}, true
	}

	// What is followed by these is a scheme, a user or a key.
	rest, _, _ := strings.Cut(after, " ")
	rest, _, _ = strings.Cut(rest, "/")
	if restOfScheme.MatchString(after) || strings.HasPrefix(after, "=") || strings.Contains(rest, "@") {
		return Host{}, false
	}

	if strings.Contains(before, "://") {
		if url := inURL.FindStringSubmatch(before); url != nil {
			return host, !slices.Contains(otherSchemes, strings.ToLower(url[1]))
		}
	}

	isAddress := port > 0 && !strings.HasSuffix(before, "/") && (!isFile || ofProxy.MatchString(before))
	return host, strings.Contains(name+".", ".svc.") || isAddress || followsSetting(before, isFile)
}

func followsSetting(before string, isFile bool) bool {
	match := ofSetting.FindString(before)

	// In prose and in scripts any word may follow "host" or "server". Only a flag takes its value after a space.
	if match != "" && !strings.ContainsAny(match, ":=") {
		words := strings.Fields(before)
		return !isFile && strings.HasPrefix(words[len(words)-1], "--")
	}
	return match != "" || ofCommand.MatchString(before)
}
