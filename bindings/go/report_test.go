package gov_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gov"
)

func TestAReportIsJSONAndKeepsTheLastRefusal(t *testing.T) {
	const name = "a \"quoted\" é"
	provider := newProvider(t, gov.Options{Name: name, LimitBytes: 2 * mib})
	equal(t, must(provider.LastRefusal()), nil)
	refused(t, second(provider.Allocate(4*mib, 256, nil, 0)), gov.ErrOverBudget, "")
	newBuffer(t, gov.Placement{Provider: provider}, pattern(100, 0))
	var then, now struct {
		Version  int `json:"format_version"`
		Provider string
		Bytes    struct{ Live uint64 }
		Refusal  struct{ Budget string }
	}
	ok(t, json.Unmarshal(must(provider.LastRefusal()), &then))
	ok(t, json.Unmarshal(must(provider.Report()), &now))
	equal(t, []any{then.Version, then.Refusal.Budget, then.Bytes.Live}, []any{gov.ReportFormatVersion, name, uint64(0)})
	equal(t, []any{now.Provider, now.Bytes.Live}, []any{name, uint64(100)})
}

func TestSettingsApplyAndAreReadBack(t *testing.T) {
	provider := newProvider(t, gov.Options{})
	trace := filepath.Join(t.TempDir(), "run.csv")
	ok(t, provider.Configure("Limit = 8 MiB, trace="+trace))
	refused(t, provider.Configure("limit=1GiB, colour=red"), gov.ErrInvalidArgument, "colour")
	refused(t, provider.Configure("limit=1\x00GiB"), gov.ErrInvalidArgument, "null byte")
	equal(t, must(provider.Stats()).LimitBytes, 8*mib)
	equal(t, strings.Contains(must(provider.Settings()), trace), true)
	ok(t, provider.Deallocate(must(provider.Allocate(12345, 256, nil, 0)), nil))
	ok(t, provider.WaitIdle(background))
	equal(t, strings.Count(string(must(os.ReadFile(trace))), ",12345,"), 2)

	ok(t, provider.Configure("trace=/dev/full"))
	ok(t, provider.Deallocate(must(provider.Allocate(1, 256, nil, 0)), nil))
	ok(t, provider.WaitIdle(background))
	equal(t, must(provider.Stats()).TraceRowsDropped >= 2, true)
}
