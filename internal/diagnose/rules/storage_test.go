package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// pendingIn is a Pending claim of a class.
func pendingIn(class string) string {
	return claimOf("Pending", fmt.Sprintf("storageClassName: %q", class))
}

// fastClass takes its provisioner.
const fastClass = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: %s
`

func TestMissingStorageClass(t *testing.T) {
	ruletest.Fires(t, rules.MissingStorageClass, applied(t, pendingIn("fast")),
		"PersistentVolumeClaim shop/data asks for StorageClass fast")

	// Where there is a default class, the API server writes its name into the claim.
	ruletest.Fires(t, rules.MissingStorageClass, applied(t, claimOf("Pending", "")), "the cluster has no default one")

	ruletest.Quiet(t, rules.MissingStorageClass, applied(t, pendingIn("standard")))
}

func TestMissingStorageClassOfAClaimTemplate(t *testing.T) {
	asking := func(class string) []finding.Finding {
		return ruletest.Delivery{
			Render: app{kind: "StatefulSet", spec: "volumeClaimTemplates: [{metadata: {name: data}}]"}.unready(),
			Live:   documents(fmt.Sprintf(podOfWeb, claimVolume, "phase: Pending"), pendingIn(class)),
		}.Check(t)
	}

	ruletest.Fires(t, rules.MissingStorageClass, asking("fast"), "A claim of StatefulSet shop/web", "StorageClass fast")

	ruletest.Quiet(t, rules.MissingStorageClass, asking("standard"))
}

func TestUnboundClaimThatNoPodMounts(t *testing.T) {
	f := ruletest.Fires(t, rules.UnboundClaim, applied(t, pendingIn("standard"), app{}.unready()),
		"PersistentVolumeClaim shop/data stays Pending", "no running pod mounts it")
	ruletest.Weighs(t, f, finding.Blocked)

	mounting := app{pod: claimVolume, container: mountsData}
	ruletest.Quiet(t, rules.UnboundClaim, applied(t, pendingIn("standard"), mounting.unready()))
}

func TestUnboundClaimThatNoVolumeMatches(t *testing.T) {
	ruletest.Fires(t, rules.UnboundClaim, applied(t, pendingIn("")), "empty storageClassName turns provisioning off")

	static := fmt.Sprintf(fastClass, "kubernetes.io/no-provisioner")
	ruletest.Fires(t, rules.UnboundClaim, applied(t, static, pendingIn("fast")), "can only bind to an existing volume")

	ruletest.Quiet(t, rules.UnboundClaim, applied(t, static, claimOf("Bound", "storageClassName: fast")))
}

func TestUnboundClaimOfAnUnknownProvisioner(t *testing.T) {
	class := fmt.Sprintf(fastClass, "ebs.csi.aws.com")

	f := ruletest.Fires(t, rules.UnboundClaim, applied(t, class, pendingIn("fast")), "provisioner ebs.csi.aws.com")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.UnboundClaim, ruletest.Delivery{Had: class, Render: pendingIn("fast")}.Check(t))
}

func TestSharedClaim(t *testing.T) {
	sharing := func(replicas int, mode string) ruletest.Delivery {
		web := app{replicas: replicas, pod: claimVolume, container: mountsData}
		claim := claimOf("Bound", "accessModes: ["+mode+"]")
		return ruletest.Delivery{Had: nodeWith(""), Render: documents(web.ready(), claim)}
	}

	d := sharing(2, "ReadWriteOnce")
	ruletest.Fires(t, rules.SharedClaim, d.Check(t),
		"pods of Deployment shop/web all mount PersistentVolumeClaim shop/data", "ReadWriteOnce")

	ruletest.Quiet(t, rules.SharedClaim, sharing(2, "ReadWriteMany").Check(t))
	ruletest.Quiet(t, rules.SharedClaim, sharing(1, "ReadWriteOnce").Check(t))

	onOneNode := ruletest.Delivery{Render: d.Render}
	ruletest.Quiet(t, rules.SharedClaim, onOneNode.Check(t))
}
