package delivery

import "github.com/rehearse/rehearse/internal/model/legs"

// CheckName names a check after the flag that asks for it.
type CheckName string

// The checks.
const (
	Exec     CheckName = "exec"
	HelmTest CheckName = "helm-test"
	Soak     CheckName = "soak"
)

// CheckOutcome is what came of a check.
type CheckOutcome string

// The outcomes.
const (
	CheckPassed  CheckOutcome = "passed"
	CheckFailed  CheckOutcome = "failed"
	CheckSkipped CheckOutcome = "skipped"
)

// Check is one run of something that the user has asked for beside the delivery.
type Check struct {
	Name  CheckName `json:"name"`
	Leg   legs.Name `json:"leg"`
	Phase Phase     `json:"phase"`
	// Destination names the cluster on which the check ran. Only a walk sets it.
	Destination string       `json:"destination,omitempty"`
	Outcome     CheckOutcome `json:"outcome" jsonschema:"enum=passed,enum=failed,enum=skipped"`
	Message     string       `json:"message,omitempty"`
	// ExitCode and Output are those of a command. A receipt keeps the end of the output.
	ExitCode *int    `json:"exitCode,omitempty"`
	Output   string  `json:"output,omitempty"`
	Seconds  float64 `json:"seconds"`
}
