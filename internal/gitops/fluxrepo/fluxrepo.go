// Package fluxrepo reads a Flux repository with Flux's own libraries. It finds each cluster's entry, and follows that
// to a plan: every Kustomization with its objects, and every HelmRelease with its chart and values. It talks to no
// cluster, and what is wrong with a repository is a finding in the plan, never an error.
package fluxrepo

// OnlyLibraries is what every receipt says of a run in which Flux takes part.
const OnlyLibraries = "Flux's libraries ran, not its controllers: no interval, time-out or remediation was played"
