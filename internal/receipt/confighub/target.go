package confighub

import (
	"cmp"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/bundle"
)

// targetProfile names the built-in facts of the run, and the nodes that its cluster had.
type targetProfile struct {
	Name      string         `json:"name"`
	Result    finding.Result `json:"result"`
	Resources []string       `json:"resources"`
	Nodes     *int           `json:"observedSchedulableNodes,omitempty"`
}

// targetFacts is what was put on a leg's cluster before the install.
type targetFacts struct {
	Result       finding.Result `json:"result"`
	Secrets      []stagedSecret `json:"stagedSecrets"`
	CRDs         []string       `json:"stagedCRDs"`
	Namespaces   []string       `json:"stagedNamespaces"`
	ObjectStores []string       `json:"stagedObjectStores"`
	Topology     *topology      `json:"requiredTopology,omitempty"`
}

type stagedSecret struct {
	receipt.StagedSecret
	Lane string `json:"lane"`
}

type topology struct {
	Minimum  int            `json:"minimumSchedulableNodes"`
	Observed int            `json:"observedSchedulableNodes"`
	Lane     string         `json:"lane"`
	Result   finding.Result `json:"result"`
}

// operatingPolicy is what was done to a release after its install. For rehearse that is the command of --exec.
type operatingPolicy struct {
	Result    finding.Result `json:"result"`
	Operation string         `json:"operation"`
	Namespace string         `json:"namespace"`
	Detail    string         `json:"detail,omitempty"`
}

// canonicalization is what was changed in the render so that Argo CD finds it in sync.
type canonicalization struct {
	Name    string          `json:"name"`
	Result  finding.Result  `json:"result"`
	Changes []bundle.Change `json:"changes"`
}

// addTarget adds the parts about the target that the receipt itself holds.
func (s *Spec) addTarget(ours receipt.ChartSpec) {
	profile := &targetProfile{Name: "none", Result: finding.Pass, Resources: []string{}}
	for _, layer := range ours.Inputs.Facts {
		if _, isBuiltIn := facts.Builtin(layer.Name); isBuiltIn && layer.Name != "default" {
			profile.Name = layer.Name
		}
	}
	s.TargetProfile.value = profile

	changes := append([]bundle.Change{}, ours.Inputs.Canonicalized...)
	s.Canonicalization.value = &canonicalization{Name: "none", Result: finding.Pass, Changes: changes}
	if len(changes) > 0 {
		s.Canonicalization.value.Name = "rehearse-canonicalize"
	}

	policies := map[string]operatingPolicy{}
	for _, name := range legNames {
		if _, ran := ours.Legs[name.leg]; ran {
			policies[name.key] = policyOf(ours, name.leg)
		}
	}
	s.OperatingPolicy.value = &policies
}

func policyOf(ours receipt.ChartSpec, leg legs.Name) operatingPolicy {
	policy := operatingPolicy{Result: finding.Pass, Operation: "none", Namespace: ours.Inputs.Namespace}

	for _, check := range ours.Checks {
		if check.Name != delivery.Exec || check.Leg != leg || check.Phase != delivery.Install {
			continue
		}

		policy.Operation = string(check.Name)
		policy.Detail = check.Message
		if check.Outcome != delivery.CheckPassed {
			policy.Result = finding.ResultBlocked
		}
	}
	return policy
}

// addStaged adds what one leg's cluster was given. The first leg's nodes are those of the profile.
func (s *Spec) addStaged(lane string, staged receipt.Staged) {
	nodes := len(staged.SchedulableNodes)
	given := targetFacts{
		Result:       finding.Pass,
		Secrets:      []stagedSecret{},
		CRDs:         staged.CRDs,
		Namespaces:   staged.Namespaces,
		ObjectStores: []string{},
	}

	for _, secret := range staged.Secrets {
		given.Secrets = append(given.Secrets, stagedSecret{secret, lane})
	}
	if nodes < staged.MinimumNodes {
		given.Result = finding.ResultBlocked
	}
	if staged.MinimumNodes > 0 {
		given.Topology = &topology{Minimum: staged.MinimumNodes, Observed: nodes, Lane: lane, Result: given.Result}
	}

	s.TargetFacts.value = cmp.Or(s.TargetFacts.value, &map[string]targetFacts{})
	(*s.TargetFacts.value)[lane] = given

	if profile := s.TargetProfile.value; profile.Nodes == nil {
		profile.Nodes = &nodes
		for _, name := range staged.SchedulableNodes {
			profile.Resources = append(profile.Resources, "node/"+name)
		}
	}
}
