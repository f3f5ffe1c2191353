package apply

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// guardCredentials sees to each live value of a Secret that the render would replace with one that it generated.
func (r *applier) guardCredentials(now *snapshot.Snapshot) {
	if r.Generated == Replace {
		return
	}

	fields := generatedFields(&r.bundle.Index, r.record, now)
	fields = slices.DeleteFunc(fields, func(f *generatedField) bool { return r.guardTrust(f, now) })

	for _, secret := range r.bundle.Secrets {
		item, atHand := r.record.Item(secret.Key())
		if !atHand || len(secret.Generated) == 0 || now.Lacks(secret.Key()) {
			continue
		}

		var replaced []string
		for _, f := range fields {
			if f.item.Key() == secret.Key() && f.isCredential() && f.isReplaced() {
				replaced = append(replaced, f.name())
			}
		}

		switch {
		case !now.Has(secret.Key()):
			r.refuse(
				item.Ref(),
				fmt.Sprintf("%s holds generated values, and this identity may not read whether the cluster has others.",
					secret.Key()),
				keepOrReplace,
			)
		case len(replaced) > 0 && r.Generated != Keep:
			r.refuse(
				item.Ref(),
				fmt.Sprintf("%s has a live value in %s, which this render would replace with a newly generated one.",
					secret.Key(), strings.Join(replaced, ", ")),
				keepOrReplace,
			)
		}
	}

	if r.Generated == Keep {
		r.keep(fields)
	}
}

const (
	giveOrReplace = "Give the value when you render, or add --generated-secrets replace if you mean to rotate it."
	keepOrReplace = "Add --generated-secrets keep, give the value when you render, or add --generated-secrets replace if you mean to rotate it."
)

func (r *applier) refuse(about object.Ref, message, fix string) {
	f := finding.Finding{Cause: about.Key().String(), Object: &about, Message: message, Fix: fix}
	r.findings = append(r.findings, rules.CredentialChanges.In(r.record, f))
}

// keep gives every field that derives from a generated credential what goes with the live one, or refuses.
func (r *applier) keep(fields []*generatedField) {
	kept := keptCredentials(fields)
	if len(kept) == 0 {
		return
	}

	for _, f := range fields {
		text, known := kept.textFor(f)
		switch {
		case !known:
			r.refuse(
				f.item.Ref(),
				fmt.Sprintf("%s has a newly generated value in %s. It may derive from one that is kept, "+
					"and the cluster does not tell what it would then be.", f.item.Key(), f.name()),
				giveOrReplace,
			)
		case text != f.made:
			f.set(r.record, text)
		}
	}
}

// guardTrust sees to a CA that would no longer vouch for a Secret which was staged apart from the render.
// It reports whether the field is such a one.
func (r *applier) guardTrust(f *generatedField, now *snapshot.Snapshot) bool {
	if !f.isReplaced() || !isPEM(f.made) {
		return false
	}

	for _, secret := range r.bundle.Withheld() {
		staged := now.Get(secret.Key())
		if staged == nil || !vouchesFor(f.live, staged) || vouchesFor(f.made, staged) {
			continue
		}

		if r.Generated == Keep {
			f.set(r.record, f.live)
		} else {
			r.refuse(
				f.item.Ref(),
				fmt.Sprintf(
					"%s would get a newly generated CA in %s, and the live %s is of the old one.",
					f.item.Key(),
					f.name(),
					secret.Key(),
				),
				"Stage this render's Secret first, or add --generated-secrets keep.",
			)
		}
		return true
	}
	return false
}

// vouchesFor reports whether a Secret holds a CA's certificate, or one that it has signed.
func vouchesFor(authority string, secret *object.Object) bool {
	for _, ca := range certificates(authority) {
		for _, text := range object.Entries(secret) {
			if slices.ContainsFunc(
				certificates(text),
				func(c *x509.Certificate) bool { return c.Equal(ca) || c.CheckSignatureFrom(ca) == nil },
			) {
				return true
			}
		}
	}
	return false
}

func certificates(text string) (all []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, certificate)
		}
	}
	return all
}
