package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// textCheck installs a ConfigMap with these entries.
func textCheck(t *testing.T, data string) []finding.Finding {
	t.Helper()
	return ruletest.Delivery{Render: daySettings(data)}.Check(t)
}

func TestCarriageReturn(t *testing.T) {
	inValue := textCheck(t, `host: "db\r"`)
	f := ruletest.Fires(t, rules.CarriageReturn, inValue, "ConfigMap shop/settings", `"db\r" in data.host`)
	ruletest.Weighs(t, f, finding.Watch)
	dayOnly(t, inValue, rules.CarriageReturn)

	ruletest.Fires(t, rules.CarriageReturn, textCheck(t, `"host\r": db`), "the key host")

	ruletest.Quiet(t, rules.CarriageReturn, textCheck(t, `host: "db"`))
	dayOnly(t, textCheck(t, `file: "a\r\nb\r\n"`))
}

func TestCarriageReturnThatIsRefused(t *testing.T) {
	refused := ruletest.Delivery{
		Render: dayWith(daySettings(""), `labels: {tier: "db\r"}`),
		Refused: map[string]string{"settings": `ConfigMap "settings" is invalid: metadata.labels: ` +
			`Invalid value: "db\r": a valid label must be an empty string or consist of alphanumeric characters`},
	}.Check(t)

	f := ruletest.Fires(t, rules.CarriageReturn, refused, "metadata.labels.tier", "The API server refuses it")
	ruletest.Weighs(t, f, finding.Blocked)
	ruletest.Quiet(t, rules.Refused, refused)
}

func TestCarriageReturnInASecret(t *testing.T) {
	text := ruletest.Delivery{Render: daySecret("hunter2\r")}
	ruletest.Fires(t, rules.CarriageReturn, text.Check(t), "Secret shop/login", "end of a value in data.password")

	binary := ruletest.Delivery{Render: daySecret("\x00\x01\r")}
	ruletest.Quiet(t, rules.CarriageReturn, binary.Check(t))
}

func TestExponentNumber(t *testing.T) {
	million := textCheck(t, `conf: "size = 1e+06"`)
	ruletest.Fires(t, rules.ExponentNumber, million, "ConfigMap shop/settings holds 1e+06 in data.conf", "1000000")
	dayOnly(t, million, rules.ExponentNumber)

	fraction := textCheck(t, `conf: "a: 2.5e+09"`)
	ruletest.Fires(t, rules.ExponentNumber, fraction, "holds 2.5e+09", "2500000000")
	dayOnly(t, fraction, rules.ExponentNumber)

	ruletest.Quiet(t, rules.ExponentNumber, textCheck(t, `conf: "size = 1000000"`))
}

func TestExponentNumberThatHelmDidNotPrint(t *testing.T) {
	for _, value := range []string{`"sha3e+06"`, `"1e+03"`, `"1.0e+06"`, `'{"expr": "up > 1e+06"}'`} {
		t.Run(value, func(t *testing.T) { dayOnly(t, textCheck(t, "conf: "+value)) })
	}

	written := ruletest.Delivery{Render: daySettings(`conf: "size = 1e+06"`)}
	ruletest.Quiet(t, rules.ExponentNumber, dayLab{spells: "1e+06"}.check(t, written))
}

func TestWrongTypeInText(t *testing.T) {
	wrongVerb := textCheck(t, `conf: "port %!s(float64=80)"`)
	f := ruletest.Fires(t, rules.WrongType, wrongVerb, "ConfigMap shop/settings holds %!s(float64=80) in data.conf")
	ruletest.Weighs(t, f, finding.Watch)
	dayOnly(t, wrongVerb, rules.WrongType)

	ruletest.Fires(t, rules.WrongType, textCheck(t, `conf: "limits: map[cpu:1]"`), "holds map[cpu:1]")

	ruletest.Quiet(t, rules.WrongType, textCheck(t, `conf: "port 80"`))
	for _, value := range []string{`"100%!"`, `"var m map[string]int"`} {
		t.Run(value, func(t *testing.T) { dayOnly(t, textCheck(t, "conf: "+value)) })
	}
}

func TestTextIsCheckedAtTheInstallAlone(t *testing.T) {
	faulty := daySettings(`host: "db\r", size: "1e+06", port: "%!s(float64=80)"`)
	dayOnly(t, dayTwo(legs.Apply, delivery.Resync, faulty, faulty).Check(t))
}

func TestDuplicateObject(t *testing.T) {
	first := daySettings("mode: fast")

	differing := ruletest.Delivery{Render: first + daySettings("mode: safe")}
	f := ruletest.Fires(t, rules.DuplicateObject, differing.Check(t), "ConfigMap shop/settings is rendered twice")
	ruletest.Weighs(t, f, finding.Blocked)

	same := ruletest.Delivery{Render: first + first}
	ruletest.Weighs(t, ruletest.Fires(t, rules.DuplicateObject, same.Check(t)), finding.Watch)

	apart := ruletest.Delivery{Render: first + dayWith(first, "namespace: default")}
	ruletest.Quiet(t, rules.DuplicateObject, apart.Check(t))
}
