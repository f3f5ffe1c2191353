package finding

// RuleID names a rule for good: waivers and users' scripts rely on it.
type RuleID string

// Rule is one kind of cause.
type Rule struct {
	ID RuleID
	// Severity is the usual one. Where a finding can weigh otherwise, Meaning says when.
	Severity Severity
	Topic    string
	Meaning  string
	Remedy   string
}

// Rules lists every rule by topic. `rehearse explain` and docs/rules.md are both made from it.
var Rules []*Rule

func rule(topic string, id RuleID, severity Severity, meaning, remedy string) *Rule {
	r := &Rule{ID: id, Severity: severity, Topic: topic, Meaning: meaning, Remedy: remedy}
	Rules = append(Rules, r)
	return r
}

const (
	missing   = "Something is missing"
	unhealthy = "Never healthy"
	mechanics = "Apply mechanics"
	order     = "Hooks and order"
	renders   = "Renders that differ"
	drift     = "Drift"
	dayTwo    = "Upgrade, takeover and uninstall"
	platform  = "Sets of Applications"
	running   = "Only on a live cluster"
	run       = "The run itself"
)

// The rules.
var (
	MissingNamespace = rule(
		missing,
		"missing-namespace",
		Blocked,
		"An object is pinned to a namespace that neither the chart nor the cluster provides. Installers create only the release's own.",
		"Use `.Release.Namespace`, install into that namespace, or list it under `namespaces` in the facts.",
	)
	MissingServiceAccount = rule(
		missing,
		"missing-service-account",
		Blocked,
		"A workload runs as a ServiceAccount that does not exist in its namespace, so the API server admits none of its pods.",
		"Render the account in the workload's namespace, or name one that exists.",
	)
	MissingSecret = rule(
		missing,
		"missing-secret",
		Blocked,
		"A pod or a custom resource needs a Secret that nothing declares and nothing is known to create. It is `watch` if a running pod has the permission to create it, or if only an Ingress names it.",
		"Render the Secret, correct the name, or list it under `secrets` in the facts.",
	)
	MissingConfigMap = rule(
		missing,
		"missing-config-map",
		Blocked,
		"A pod needs a ConfigMap that nothing declares and nothing is known to create. It is `watch` if a running pod has the permission to create it.",
		"Render the ConfigMap, correct the name, or add it to the facts' `manifests`.",
	)
	MissingKey = rule(
		missing,
		"missing-key",
		Blocked,
		"A pod reads a key that its Secret or ConfigMap lacks, so the kubelet does not start it. It is `watch` for the key of a `subPath`, in whose place the container gets an empty folder.",
		"Add the key, correct its name, or mark the reference `optional`.",
	)
	MissingClaim = rule(missing, "missing-claim", Blocked,
		"A pod mounts a PersistentVolumeClaim that does not exist, so it is never scheduled.",
		"Render the claim, or add it to the facts' `manifests`.")
	MissingStorageClass = rule(
		missing,
		"missing-storage-class",
		Blocked,
		"A claim, or a custom resource that makes claims, asks for a StorageClass that the cluster lacks, or for the default class where there is none.",
		"Name a class that the cluster has, or list it under `storageClasses` in the facts.",
	)
	MissingKind = rule(
		missing,
		"missing-kind",
		Blocked,
		"The cluster does not serve an object's kind in that API version: its CRD is absent, or the version was removed.",
		"Install the CRD first and give it in the facts' `crds`, `manifests` or `charts`, or render a version that is served.",
	)
	MissingReference = rule(
		missing,
		"missing-reference",
		Watch,
		"An object names another that does not exist: an Ingress or webhook its Service, a binding its role, account or policy, an autoscaler its target, a StatefulSet its Service, a pod its CSI driver or pull Secret. It is `blocked` if the object cannot become ready without it, and a `note` for a pull Secret, or for a StatefulSet whose pods nothing calls by name.",
		"Render the object, correct the name, or add it to the facts' `manifests`.",
	)

	NoMatchingNode = rule(
		unhealthy,
		"no-matching-node",
		Blocked,
		"No node has the labels that a pod's node selector or required affinity asks for. For a DaemonSet, which then simply has no pods, it is a `note`.",
		"Change the selector, or give nodes with those labels in the facts.",
	)
	Unschedulable = rule(
		unhealthy,
		"unschedulable-pod",
		Blocked,
		"The scheduler finds no node for a pod, because of taints, anti-affinity, spread constraints, host ports or resources. It is `watch` if the pod waits for another scheduler or for a gate.",
		"Relax the constraint, or describe the real cluster's nodes in the facts.",
	)
	TooFewNodes = rule(
		unhealthy,
		"too-few-nodes",
		Blocked,
		"The cluster has fewer nodes that are neither cordoned nor tainted than a package, a Variant's `requiredTopology` or the facts' `minimumNodes` asks for.",
		"Use a larger cluster, or describe the real one's nodes in the facts.",
	)
	MissingImage = rule(
		unhealthy,
		"missing-image",
		Blocked,
		"With `--check-images`: the registry has no such image, or none for the platform of a node that the pod may run on.",
		"Correct the image's name or tag, or keep the pod to nodes that it is built for.",
	)
	UncheckedImage = rule(
		unhealthy,
		"unchecked-image",
		Watch,
		"With `--check-images`: the registry refuses or does not answer. Some registries refuse when a repository does not exist.",
		"Check the image's name, and log in with `docker login`.",
	)
	UnboundClaim = rule(
		unhealthy,
		"unbound-claim",
		Blocked,
		"A claim stays Pending: no volume matches it, or its class binds on first use and no pod uses it. It is `watch` if it waits for a provisioner that the facts do not list.",
		"Mount the claim, provide the volume, or list the provisioner's class in the facts.",
	)
	ContainerFault = rule(
		unhealthy,
		"container-fault",
		Blocked,
		"A kubelet would not create a container: its image name does not parse, it must not run as root but does, its memory limit is a few bytes, a variable reads a container that the pod lacks, its `subPathExpr` has no value or leads out of the volume, or its node does not fit it. It is `watch` for a sysctl that a kubelet must be told to allow.",
		"Correct the container's field.",
	)
	PodSecurity = rule(unhealthy, "pod-security", Blocked,
		"The namespace enforces a Pod Security level that forbids a workload's pods.",
		"Change the pod, or the namespace's `pod-security.kubernetes.io/enforce` label.")
	QuotaExceeded = rule(unhealthy, "quota-exceeded", Blocked,
		"A ResourceQuota or LimitRange refuses an object or a workload's pods.",
		"Set requests and limits that fit, or raise the quota.")
	PodRefused = rule(unhealthy, "pod-refused", Blocked,
		"The API server accepts a workload but refuses its pods, or the claims that go with them.",
		"Correct what the API server names.")
	NoIngressAddress = rule(
		unhealthy,
		"no-ingress-address",
		Watch,
		"No controller serves an Ingress's class, so it gets no address. Helm and kubectl do not wait for one; Argo CD stays Progressing.",
		"Name a class that the cluster serves, or list it under `ingressClasses` in the facts.",
	)
	NoLoadBalancer = rule(
		unhealthy,
		"no-load-balancer",
		Watch,
		"Nothing gives a LoadBalancer Service an address. Helm and kubectl do not wait for one; Argo CD stays Progressing.",
		"Use another Service type, or set `loadBalancer: true` in the facts.",
	)
	NoMetrics = rule(
		unhealthy,
		"no-metrics",
		Watch,
		"An autoscaler gets no metrics: nothing serves them, or its pods request none of the resource that it measures. It never scales, and Argo CD never calls it healthy.",
		"Set the requests, install a metrics server, or set `metrics: true` in the facts.",
	)
	SelectsNothing = rule(
		unhealthy,
		"service-selects-nothing",
		Watch,
		"A Service's selector or named target port matches no pod, and nothing runs that could make one. It is `blocked` if an APIService depends on it, and a `note` in a chart without any pod.",
		"Make the selector and ports match the pods.",
	)
	GuardsNothing = rule(
		unhealthy,
		"guards-nothing",
		Watch,
		"A PodDisruptionBudget or a NetworkPolicy selects no pod, so it protects none. It is a `note` if a running pod or an operator may make such pods, or if a policy shares neither a label nor its name with a workload.",
		"Make the selector match the pods.",
	)
	SharedClaim = rule(
		unhealthy,
		"shared-claim",
		Watch,
		"Several pods of a workload mount one claim that only one node, or one pod, can use at a time. Those on other nodes never start.",
		"Use a StatefulSet with a claim template, a ReadWriteMany class, or one replica.",
	)
	NoOperator = rule(unhealthy, "no-operator", Watch,
		"A custom resource is healthy only once an operator reports on it, and no running pod may update it.",
		"Install the operator with the chart, or give it under `charts` in the facts.")
	Unhealthy = rule(
		unhealthy,
		"unhealthy",
		Watch,
		"An installer waits for something that nothing will bring about: a health check of Argo CD's, a readiness gate, a suspended Job, a finalizer on a hook, or a DaemonSet that updates on delete. It is `blocked` for a hook pod that restarts, and so never ends.",
		"Change what the message names.",
	)

	Refused = rule(mechanics, "object-refused", Blocked,
		"The API server or the installer refuses an object, for a reason that no other rule names.",
		"Correct what the message names.")
	AnnotationTooLarge = rule(mechanics, "annotation-too-large", Blocked,
		"Client-side apply, Argo CD's default, copies an object into an annotation, and annotations may hold 256 KiB.",
		"Sync with `ServerSideApply=true`, for the Application or for that object.")
	RecordTooLarge = rule(mechanics, "release-record-too-large", Blocked,
		"Helm keeps the chart, its values and its render in one Secret, which may hold 1 MiB after compression.",
		"Leave files out with `.helmignore`, or split the chart.")
	DuplicateListKey = rule(
		mechanics,
		"duplicate-list-key",
		Blocked,
		"A list holds two items with one key, such as two variables of one name. Server-side apply refuses that; client-side apply accepts it and patches it wrongly later.",
		"List the item once.",
	)
	DuplicateYAMLKey = rule(
		mechanics,
		"duplicate-yaml-key",
		Watch,
		"A map gives one key twice, and the later value wins without a warning. It is `blocked` if the object is then refused, and a `note` if both values are the same.",
		"Give the key once.",
	)
	DuplicateObject = rule(
		mechanics,
		"duplicate-object",
		Blocked,
		"Two rendered objects share a kind, namespace and name, so only one survives. It is `watch` if they are the same.",
		"Give each its own name. Look for `trunc`.",
	)
	UnknownField = rule(
		mechanics,
		"unknown-field",
		Blocked,
		"An object has a field that its schema lacks. Server-side apply refuses it; client-side apply drops it, and Argo CD stays OutOfSync.",
		"Correct the field's name or its indentation.",
	)
	WrongType = rule(
		mechanics,
		"wrong-type",
		Blocked,
		"YAML read an unquoted word or number, such as `Off`, `no` or `8080`, as another type than the field takes. Inside text, `%!s(` and `map[` show a value that was printed as Go prints it; that is `watch`.",
		"Pass the value through `quote`, `toYaml` or `toString`.",
	)
	ExponentNumber = rule(
		mechanics,
		"number-in-exponent-form",
		Watch,
		"Helm reads numbers in values files as floats, and prints those of a million or more like `8.388608e+06`. Every installer delivers that, and most programs cannot read it.",
		"Pass the value through `int64`.",
	)
	SpellingChanged = rule(
		mechanics,
		"spelling-changed",
		Watch,
		"YAML reads an unquoted `Off`, `NO`, `1.10` or `0755` as a boolean or a number, so the cluster gets `false`, `1.1` or `493` in a key or in text, and nothing refuses that.",
		"Put it in quotes.",
	)
	CarriageReturn = rule(
		mechanics,
		"carriage-return",
		Blocked,
		"A template with Windows line endings leaks a carriage return into a name, key or one-line value. It is `watch` if the API server accepts the object.",
		"Save the templates with Unix line endings, or `trim` the text.",
	)

	NeedsDroppedHook = rule(
		order,
		"needs-dropped-hook",
		Blocked,
		"A pod needs an object that a hook is, or would create, and the render for `apply` and `oci` dropped that hook.",
		"Keep the hook with `--hooks`, or provide the object apart.",
	)
	HookOrder = rule(
		order,
		"hook-order",
		Blocked,
		"A hook needs an object that comes after it, or a workload needs one that only a later hook brings, so the installer waits for ever. Argo CD runs install and upgrade hooks alike, at every sync, and waits for health between sync waves.",
		"Make what is needed an earlier hook or wave, or make both ordinary objects.",
	)
	HookAsObject = rule(
		order,
		"hook-as-object",
		Note,
		"kubectl knows no hooks, and applies one at install like any object. That is a `note` for an install hook, `watch` for a test, upgrade or rollback hook, and `blocked` for a delete hook.",
		"Render with `--hooks install` or `--hooks none`.",
	)
	HookDropped = rule(order, "hook-dropped", Note,
		"The render for `apply` and `oci` leaves a hook out, so its work is not done there.",
		"Nothing, unless the release needs that work.")
	HookRecreated = rule(
		order,
		"hook-recreated",
		Watch,
		"A claim, volume or namespace is a hook. By default a hook is deleted before it runs again, and Argo CD runs install hooks at every sync.",
		"Make it an ordinary object, or give it the delete policy `hook-failed`.",
	)
	UnknownHook = rule(
		order,
		"unknown-hook",
		Watch,
		"An object names a hook event that Helm does not know, such as Helm 2's `crd-install` or a misspelling, so no installer ever gets it.",
		"Correct the event. A CRD belongs in `crds/`, without the annotation.",
	)
	CRDOrder = rule(
		order,
		"crd-order",
		Blocked,
		"A custom resource is delivered before its CRD, or together with it by Helm, which resolves every kind before it creates anything.",
		"Move the CRD to `crds/`, or to a chart or wave of its own.",
	)
	ListOrder = rule(order, "list-order", Blocked,
		"Helm does not look inside a `kind: List` when it sorts, so it creates the items last, after what needs them.",
		"Render the items as documents of their own.")
	WebhookNotReady = rule(
		order,
		"webhook-not-ready",
		Blocked,
		"An object meets a webhook whose Service has no ready pod yet, and the webhook's `failurePolicy` is `Fail`. It is `watch` if only Argo CD meets it, and gets past by retrying.",
		"Deliver the object in a later hook or wave, or exempt it from the webhook.",
	)
	SecretsStaged = rule(
		order,
		"secrets-staged",
		Note,
		"The `oci` leg keeps Secrets out of the artifact and applies them first. Someone must do the same in production.",
		"Stage them before the sync.",
	)

	RenderFails = rule(
		renders,
		"render-fails",
		Blocked,
		"The chart renders in some legs or phases and not in others, mostly because `lookup` finds nothing without a cluster.",
		"Let the template work without a cluster, or make the check a value that can be turned off.",
	)
	RendersNothing = rule(
		renders,
		"renders-nothing",
		Note,
		"The render holds no object, so there was nothing to rehearse. It is `blocked` at an upgrade if Argo CD would have to prune everything, which it does only with `allowEmpty`.",
		"Check the values or the path. Argo CD reads a folder's subfolders only with `directory.recurse`.",
	)
	LegsDiffer = rule(renders, "legs-differ", Blocked,
		"After the same delivery, two legs' clusters hold different objects or fields.",
		"Remove the input on which the renders differ, or give it to every leg.")
	CredentialChanges = rule(
		renders,
		"credential-changes",
		Blocked,
		"A Secret's value is generated in the template and replaced at each new render, so whatever knows the old value is locked out. `lookup` protects it only under Helm. It is `watch` for a generated certificate.",
		"Give the value, or the name of an existing Secret, in the values.",
	)
	ChangesAgain = rule(
		renders,
		"changes-on-resync",
		Watch,
		"Delivering the same input again changes an object or restarts pods, because of a random value, the time, `.Release.Revision`, `.Release.IsUpgrade` or `lookup`. It is `blocked` if a Secret, a claim or a namespace is deleted, and a `note` if an upgrade only leaves a field to a running pod that may write it.",
		"Derive the field from values or from a checksum.",
	)
	ExtraNamespace = rule(
		renders,
		"namespace-created",
		Watch,
		"An installer created a namespace that neither the chart nor the user asked for, which hides a fault that other installers meet.",
		"Declare the namespace in the chart or the facts.",
	)

	AutoscalerOwnsReplicas = rule(
		drift,
		"autoscaler-owns-replicas",
		Watch,
		"A workload sets `spec.replicas` although an autoscaler manages it. Once that scales, Helm and kubectl meet a conflict, which is `blocked`, and Argo CD scales it back again and again.",
		"Leave `replicas` out when autoscaling is on.",
	)
	AggregatedRules = rule(
		drift,
		"aggregated-rules",
		Watch,
		"A ClusterRole with an `aggregationRule` also sets `rules`, which the control plane overwrites. It is `blocked` where the next delivery meets a conflict.",
		"Leave `rules` out.",
	)
	FieldConflict = rule(drift, "field-conflict", Blocked,
		"Server-side apply refuses to change a field that another manager owns.",
		"Leave the field out of the chart, or take it over once with `--force-conflicts`.")
	NeverInSync = rule(
		drift,
		"never-in-sync",
		Watch,
		"Argo CD stays OutOfSync right after a sync, because the server fills in, rewrites or drops a field. Self-heal then syncs without end.",
		"Write the field as the server stores it, or ignore the difference.",
	)
	JobReruns = rule(
		drift,
		"job-reruns",
		Watch,
		"A Job that is no hook has `ttlSecondsAfterFinished`. Each time it is removed, Argo CD's self-heal runs it again.",
		"Make the Job a hook, or drop its TTL.",
	)

	ImmutableField = rule(dayTwo, "immutable-field", Blocked,
		"A delivery changes a field that cannot be changed, such as a selector, a claim template or a Job's pod.",
		"Keep the old value, give the object a new name, or delete it first.")
	StaleCRD = rule(dayTwo, "stale-crd", Blocked,
		"Helm installs `crds/` once and skips it at an upgrade, so its cluster keeps the old schema.",
		"Apply the CRDs before `helm upgrade`, or move them to templates or a chart of their own.")
	MergedWrongly = rule(
		dayTwo,
		"merged-wrongly",
		Blocked,
		"After an upgrade a list differs from what the chart says. Client-side apply merges ports by number alone, so it confuses TCP and UDP on one port.",
		"Sync with `ServerSideApply=true`.",
	)
	KeptObjectLost = rule(
		dayTwo,
		"kept-object-lost",
		Blocked,
		"An object marked `helm.sh/resource-policy: keep` is deleted by an installer that ignores the mark: kubectl at uninstall, or Argo CD when it prunes. It is `watch` unless the object is a Secret, a volume or its claim, a CRD or a namespace. The rule also covers what an upgrade deletes unasked: a claim, or an object that has become a hook.",
		"Add `argocd.argoproj.io/sync-options: Prune=false,Delete=false`, and keep the object out of the files that kubectl deletes.",
	)
	LeftBehind = rule(
		dayTwo,
		"left-behind",
		Note,
		"An object is still there after the uninstall, or after an upgrade that no longer renders it. It is `watch` if a finalizer holds it, if it is an install hook other than a Job or a pod, or if it is a webhook or an APIService, which can break the cluster without its pods.",
		"Delete it by hand, or give a hook a delete policy.",
	)
	AlreadyExists = rule(
		dayTwo,
		"already-exists",
		Blocked,
		"Helm refuses to install over an object that the cluster has and that is not marked as this release's. On a real cluster no leg may touch what the run has not created.",
		"Rename the object, or adopt it with `helm install --take-ownership`.",
	)
	HelmStillOwns = rule(
		dayTwo,
		"helm-still-owns",
		Note,
		"After a takeover Helm's release record and field ownership remain. `helm uninstall` would delete everything, and a field dropped from the chart stays on the object.",
		"Delete the `sh.helm.release.v1.*` Secrets.",
	)
	BaseFails = rule(dayTwo, "base-fails", Watch,
		"The release that an upgrade or a takeover starts from cannot be installed, so that phase was not rehearsed.",
		"Rehearse the older chart alone to see why; `--from-values` gives it values of its own.")

	WaveOrder = rule(
		platform,
		"wave-order",
		Blocked,
		"An Application needs a CRD, a namespace, a Secret, a webhook's pods or something else that a later wave brings, and that wave waits for it.",
		"Move what it needs to an earlier sync wave.",
	)
	WavesIgnored = rule(
		platform,
		"waves-ignored",
		Watch,
		"The set relies on its sync waves, and nothing waits for them: the Applications are applied together, or their parent does not wait for a child's health, which Argo CD does only with a health check for Applications. It is a `note` if at worst a pod starts late.",
		"Add that health check to `argocd-cm`.",
	)
	ApplicationRace = rule(
		platform,
		"application-race",
		Watch,
		"An Application needs a CRD, a namespace or a webhook of another that syncs at the same time. Its sync fails if it is first, and Argo CD retries only five times. It is a `note` if at worst a pod starts late.",
		"Put the two in different sync waves.",
	)
	SharedObject = rule(
		platform,
		"shared-object",
		Blocked,
		"Two Applications own one object, and each sync undoes the other's. It is `watch` if they agree on its fields, and then a `note` for a CRD, which Argo CD does not mark. In `status` it is `watch`.",
		"Leave the object to one of them.",
	)
	ProjectForbids = rule(
		platform,
		"project-forbids",
		Blocked,
		"An Application's AppProject does not permit its source, its destination, its own namespace or one of its objects, or does not exist. It is `watch` if the input has no AppProject at all, so that the project cannot be checked, and a `note` for the namespace of one without a parent, as that may be meant for another Argo CD.",
		"Permit it in the AppProject, or use another project.",
	)
	UnknownDestination = rule(platform, "unknown-destination", Watch,
		"The input lists Argo CD's clusters, and an Application's destination is not among them.",
		"Correct the destination, or add the cluster to the file of `--clusters`.")
	ParentCycle = rule(
		platform,
		"parent-cycle",
		Blocked,
		"Applications are each other's parents, so none can be deleted first, and with a health check for Applications none becomes healthy. One that only manages itself is no cycle.",
		"Take one of them out of its parent's source.",
	)
	NotRehearsed = rule(
		platform,
		"not-rehearsed",
		Watch,
		"An Application is rendered by a config management plugin or a source hydrator, which do not run here, or an ApplicationSet generates no Application.",
		"Render it yourself and put the files in its place with `--sources`; for a cluster generator, give `--clusters`.",
	)

	ImagePull = rule(running, "image-pull", Blocked,
		"A kubelet cannot pull a container's image.",
		"Correct the image's name or tag, or give the pod a pull Secret.")
	CrashLoop = rule(running, "crash-loop", Blocked,
		"A container ends again and again, or a Job has failed.",
		"Read its log with `kubectl logs --previous`.")
	ProbeFails = rule(
		running,
		"probe-fails",
		Blocked,
		"A container fails its liveness, startup or readiness probe. On the embedded cluster only a port name that the container lacks is seen.",
		"Check the probe's port, path and delays, and that the container has the CPU to answer in time.",
	)
	OutOfMemory = rule(running, "out-of-memory", Blocked,
		"The kernel kills a container for using too much memory.",
		"Raise its memory limit.")
	OutOfSync = rule(running, "out-of-sync", Watch,
		"The cluster differs from an Application's source, and no failed sync says why.",
		"Look at `argocd app diff`, and sync.")
	StaleStatus = rule(
		running,
		"stale-status",
		Watch,
		"Argo CD has not compared an Application for an hour, or for three times its `timeout.reconciliation` if that is longer. Where that setting is 0, the limit is a week.",
		"Check that Argo CD's application controller runs, and that a shard serves the Application's cluster.",
	)
	SetFails = rule(running, "application-set-fails", Blocked,
		"An ApplicationSet reports an error. The Applications that it has made stay as they are, and no new one comes.",
		"Correct the generator or the template that the message names.")

	Restarts = rule(running, "restarts", Blocked,
		"A container restarts after it has been ready: during `--soak`, or again and again until `--timeout`.",
		"Read its log with `kubectl logs --previous`, and check its memory limit and its liveness probe.")
	TestFails = rule(running, "test-fails", Blocked,
		"With `--helm-test`: one of the chart's tests fails, or cannot run.",
		"Correct the test, or what it tests.")
	NotClean = rule(
		running,
		"not-clean",
		Watch,
		"An object appeared on an existing cluster during a leg, outside the namespaces that the run made. A pod of the release may have made it, or someone else, so it stays, and later legs meet it.",
		"Delete it if it is the release's. Rehearse in a namespace that does not exist yet, or with `--cluster kind`.",
	)

	ExecFails = rule(run, "exec-fails", Blocked,
		"The command of `--exec` exits with another code than 0, or does not end.",
		"Read what it printed. It may run while a workload is not ready, so let it wait for what it needs.")
	NoCause = rule(
		run,
		"no-cause",
		Watch,
		"The cluster went quiet with an object unready, or a sync failed, and no rule knows why. \"Could not tell\" is never a pass.",
		"Look at the leg's events under `--out`, and please report it.",
	)
	TimedOut = rule(run, "timed-out", Watch,
		"`--timeout` ran out before a leg had ended.",
		"Raise `--timeout`.")
	GaveUp = rule(
		run,
		"gave-up",
		Watch,
		"The control plane, Argo CD's cache or a real cluster's discovery did not catch up in about half a minute, and the leg went on regardless.",
		"Run again, on a machine that is less busy. If it comes back, please report it.",
	)
	Imported = rule(
		run,
		"imported",
		Watch,
		"A check did not pass in another tool's receipt, which `rehearse report` has read. Its severity is that check's result.",
		"Rehearse the chart to learn the cause.",
	)
	UnusedWaiver = rule(run, "unused-waiver", Note,
		"A waiver in `.rehearse.yaml` matches no finding of this run.",
		"Remove it, unless other flags or values still need it.")
)
