package camunda

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/retry/retry/internal/enginerest"
)

// The longest String, in UTF-16 units.
const (
	maxString       = 4000
	maxStringOracle = 2000
)

// explain says why the engine refused a report, where its own message does not.
func explain(refusal enginerest.Error, report enginerest.Report) string {
	says := func(fragment string) bool { return strings.Contains(refusal.Message, fragment) }
	switch {
	case refusal.Code == enginerest.CodeTooLong:
		long := cmp.Or(longerThan(maxString, report), longerThan(maxStringOracle, report), "a value from an output mapping or a later step")
		return fmt.Sprintf("too long for the engine's database: %s. A String holds %d characters (%d on Oracle); use []byte, a File, Json or Transient",
			long, maxString, maxStringOracle)
	case says("Unsupported value type"), says("Cannot find serializer"):
		if names := describe(report, needsSpin); names != "" {
			return fmt.Sprintf("the engine needs the Spin plugin and its data format for %s; a map or a string needs neither (%s)", names, refusal.Message)
		}
	case says("ENGINE-13033"), says("Unknown property used in expression"), says("Error while evaluating expression"):
		return "an expression failed, in an output mapping or a later step: " + refusal.Message
	case enginerest.KindOf(&refusal) == enginerest.Gone:
		return "a later step needs something that does not exist; the engine's log says what"
	}
	return refusal.Error()
}

func needsSpin(v enginerest.Value) string {
	if _, isCollection := v.Collection(); v.Type == typeJSON || v.Type == typeXML || v.Type == typeObject && !isCollection {
		return v.Type
	}
	return ""
}

func longerThan(limit int, report enginerest.Report) string {
	tooLong := func(text string) string {
		if n := len(utf16.Encode([]rune(text))); n > limit {
			return fmt.Sprintf("%d characters", n)
		}
		return ""
	}
	if size := tooLong(report.Message); size != "" && report.BPMNError != nil {
		return "the BPMN error's message (" + size + ")"
	}
	return describe(report, func(v enginerest.Value) string {
		if v.Type != typeString || v.Info.Transient {
			return ""
		}
		text, _ := unmarshal[string](v.Value)
		return tooLong(text)
	})
}

// describe lists the report's variables of which remark has something to say.
func describe(report enginerest.Report, remark func(enginerest.Value) string) string {
	var found []string
	for _, scope := range []map[string]enginerest.Value{report.Variables, report.LocalVariables} {
		for _, name := range slices.Sorted(maps.Keys(scope)) {
			if text := remark(scope[name]); text != "" {
				found = append(found, fmt.Sprintf("variable %q (%s)", name, text))
			}
		}
	}
	return strings.Join(found, ", ")
}

// mayPass reports whether a refusal may come from a later step that will work another time. It is false where
// the result or the model itself is at fault.
func mayPass(refusal enginerest.Error) bool {
	lasting := []string{"Unsupported value type", "Cannot find serializer", "Unknown property used in expression", "Unknown method used in expression"}
	says := func(fragment string) bool { return strings.Contains(refusal.Message, fragment) }
	byEngine := refusal.Type != "" && refusal.Status != http.StatusBadRequest
	return byEngine && refusal.Code != enginerest.CodeTooLong && !slices.ContainsFunc(lasting, says)
}
