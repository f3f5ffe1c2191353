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

// guardCredentials applies the policy to each live value of a Secret that the render would replace with a generated
// one.
func (r *applier) guardCredentials(now *snapshot.Snapshot) {
	if r.Generated == Replace {
		return
	}

	fields := generatedFields(&r.bundle.Index, r.record, now)
	fields = slices.DeleteFunc(fields, func(f *generatedField) bool { return r.guardTrust(f, now) })

	for _, secret := range r.bundle.Secrets {
		item, inRender := r.record.Item(secret.Key())
		if !inRender || len(secret.Generated) == 0 || now.Lacks(secret.Key()) {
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
			message := fmt.Sprintf("%s holds generated values, "+
				"and this identity may not read whether the cluster has others.", secret.Key())
			r.refuse(item.Ref(), message, keepOrReplace)
		case len(replaced) > 0 && r.Generated != Keep:
			message := fmt.Sprintf("%s has a live value in %s, "+
				"which this render would replace with a newly generated one.",
				secret.Key(), strings.Join(replaced, ", "))
			r.refuse(item.Ref(), message, keepOrReplace)
		}
	}

	if r.Generated == Keep {
		r.keep(fields)
	}
}

const (
	giveOrReplace = "Give the value when you render, or add --generated-secrets replace if you mean to rotate it."
	keepOrReplace = "Add --generated-secrets keep, give the value when you render, " +
		"or add --generated-secrets replace if you mean to rotate it."
)

func (r *applier) refuse(about object.Ref, message, fix string) {
	f := finding.Finding{Cause: about.Key().String(), Object: &about, Message: message, Fix: fix}
	r.findings = append(r.findings, rules.CredentialChanges.In(r.record, f))
}

// keep rewrites each field that derives from a generated credential, so that it matches the live credential. It
// refuses a field whose matching value cannot be worked out.
func (r *applier) keep(fields []*generatedField) {
	kept := keptCredentials(fields)
	if len(kept) == 0 {
		return
	}

	for _, f := range fields {
		text, known := kept.textFor(f)
		switch {
		case !known:
			message := fmt.Sprintf("%s has a newly generated value in %s. It may derive from one that is kept, "+
				"and the cluster does not tell what it would then be.", f.item.Key(), f.name())
			r.refuse(f.item.Ref(), message, giveOrReplace)
		case text != f.rendered:
			f.set(r.record, text)
		}
	}
}

// guardTrust handles a field with a newly generated CA, if a Secret that was staged apart from the render was issued
// by the live CA and not by the new one. It keeps the live CA or refuses, and reports whether it handled the field.
func (r *applier) guardTrust(f *generatedField, now *snapshot.Snapshot) bool {
	if !f.isReplaced() || !isPEM(f.rendered) {
		return false
	}

	for _, secret := range r.bundle.Withheld() {
		staged := now.Get(secret.Key())
		if staged == nil || !isIssuerOf(f.live, staged) || isIssuerOf(f.rendered, staged) {
			continue
		}

		if r.Generated == Keep {
			f.set(r.record, f.live)
			return true
		}

		message := fmt.Sprintf("%s would get a newly generated CA in %s, and the live %s is of the old one.",
			f.item.Key(), f.name(), secret.Key())
		r.refuse(f.item.Ref(), message, "Stage this render's Secret first, or add --generated-secrets keep.")
		return true
	}
	return false
}

// isIssuerOf reports whether a Secret holds the CA's own certificate, or one that the CA has signed.
func isIssuerOf(authority string, secret *object.Object) bool {
	for _, ca := range certificates(authority) {
		isFromCA := func(c *x509.Certificate) bool { return c.Equal(ca) || c.CheckSignatureFrom(ca) == nil }
		for _, text := range object.Entries(secret) {
			if slices.ContainsFunc(certificates(text), isFromCA) {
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
