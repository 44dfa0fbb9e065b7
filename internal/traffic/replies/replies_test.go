package replies

import (
	"context"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"whet.example/whet/internal/traffic"
)

func replyOf(body, encoding string) *Reply {
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Encoding": {encoding}}, Body: io.NopCloser(strings.NewReader(body))}
	return Read(response, "a.test", 1<<10)
}

func runOf(replies ...*Reply) (run []Exchange) {
	for _, r := range replies {
		run = append(run, Exchange{Request: traffic.Entry{Method: "GET", URI: "/"}, Reply: r})
	}
	return run
}

func TestOnlyNoiseIsLeftOutOfAComparisonOfRuns(t *testing.T) {
	for name, c := range map[string]struct {
		old, again, changed string
		differs             bool
	}{
		"equal":                   {"a 1\n", "a 1\n", "a 1\n", false},
		"a number":                {"a 1\n", "a 1\n", "a 2\n", true},
		"order, when it's steady": {"a\nb\n", "a\nb\n", "b\na\n", true},
		"a clock":                 {"12:01 sum=7\n", "12:03 sum=7\n", "12:02 sum=7\n", false},
		"beside a clock":          {"12:01 sum=7\n", "12:03 sum=7\n", "12:02 sum=8\n", true},
		"null for []":             {`{"id":"x1","tags":null}`, `{"id":"y2","tags":null}`, `{"id":"z3","tags":[]}`, true},
		"a map's order":           {"a\nb\nc\n", "b\na\nc\n", "c\nb\na\n", false},
		"shuffled, with times":    {"1ms a\n2ms b\n", "3ms b\n4ms a\n", "5ms b\n6ms a\n", false},
		"a line among shuffled":   {"a\nb\n", "b\na\n", "a\nx\n", true},
		"a lost line":             {"1ms a\n2ms b\n", "3ms a\n4ms b\n", "5ms a\n", true},
		"a number's spelling":     {`[1]`, `[1]`, `[1.0]`, true},
		"an escape":               {`["<"]`, `["<"]`, `["\u003c"]`, true},
		"an id":                   {`{"id":"x1","a":1}`, `{"id":"y2","a":1}`, `{"id":"z3","a":1}`, false},
		"members beside an id":    {`{"id":"x1","a":1}`, `{"id":"y2","a":1}`, `{"a":1,"id":"z3"}`, true},
	} {
		v := CompareRuns([][]Exchange{runOf(replyOf(c.old, "")), runOf(replyOf(c.again, ""))}, [][]Exchange{runOf(replyOf(c.changed, ""))})
		if (v.Difference != "") != c.differs || v.Compared != 1 {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}

func TestADropIsNeverNoiseOfTheBody(t *testing.T) {
	old := [][]Exchange{runOf(replyOf("at 1", "")), runOf(replyOf("at 2", ""))}
	v := CompareRuns(old, [][]Exchange{runOf(replyOf("at 3", "")), runOf(&Reply{Err: io.EOF})})
	if !strings.HasPrefix(v.Difference, "the new code failed 50% of its requests") || !strings.Contains(v.Difference, `old "200", new "closed"`) {
		t.Errorf("got %+v", v)
	}
}

func TestLimitsOfWhetAreNotBlamedOnTheCandidate(t *testing.T) {
	slow := replyOf("a", "")
	slow.Latency = 9 * time.Second
	timeout := &Reply{Err: context.DeadlineExceeded, Latency: 10 * time.Second}
	large := func(end string) *Reply { return replyOf(strings.Repeat("x", 2<<10)+end, "") }
	for name, runs := range map[string][3][]Exchange{
		"descriptors": {runOf(slow), runOf(slow), runOf(&Reply{Err: syscall.EMFILE})},
		"ports":       {runOf(slow), runOf(slow), runOf(&Reply{Err: syscall.EADDRNOTAVAIL})},
		"time":        {runOf(slow), runOf(slow), runOf(timeout)},
		"size":        {runOf(large("1")), runOf(large("2")), runOf(large("3"))},
		"a short run": {runOf(slow, slow), runOf(slow, slow), runOf(slow)},
	} {
		if v := CompareRuns(runs[:2], runs[2:]); v.Difference != "" || v.Uncompared == "" {
			t.Errorf("%s: got %+v", name, v)
		}
	}
	if v := CompareRuns([][]Exchange{runOf(replyOf("a", ""))}, [][]Exchange{runOf(timeout)}); v.Difference == "" {
		t.Errorf("a candidate that hangs gave %+v", v)
	}
}

func FuzzDiff(f *testing.F) {
	f.Add(`{"a": [1, {"b": "c d"}, 1], "": 2}`, `{"a": [{"b": "c e"}, 1, 2], "7": null}`, "", false)
	f.Add("a b\nc", "a c\n"+strings.Repeat("é", 90), "gzip", false)
	f.Add("1 a\n2 b\nc", "c\n3 b\n4 a", "", true)
	f.Fuzz(func(t *testing.T, old, new, encoding string, exact bool) {
		c := New(Rules{Exact: exact})
		diff := func(a, b string) *differ { return c.diff(replyOf(a, encoding), replyOf(b, encoding)) }
		if d := diff(old, old); len(d.changes) > 0 {
			t.Errorf("it differs from itself: %v", d.changes)
		}
		d, back := diff(old, new), diff(new, old)
		for k, change := range d.changes {
			change.example(c.Masker)
			c.noiseReason(&Pair{}, k, change)
		}
		if d.obstacle+back.obstacle == "" && (len(back.changes) == 0) != (len(d.changes) == 0) {
			t.Errorf("one way gives %v, and the other %v", d.changes, back.changes)
		}
		if exact && encoding == "" && old != new && len(d.changes) == 0 {
			t.Error("an exact comparison found no difference")
		}
	})
}
