package fleet

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"whet.example/whet/internal/measure/run"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "03-10 09:30", "1d12h": "03-08 23:00", "1w": "03-03 11:00", "now-1h": "03-10 10:00", "-1h": "03-10 10:00", "2h ago": "03-10 09:00", "Now": "03-10 11:00",
		"today": "03-09 23:00", "yesterday": "03-08 23:00", "2026-03-01": "02-28 23:00", "2026-03-01 14:00": "03-01 13:00", "2026-03-01T14:00Z": "03-01 14:00",
		"2026-03-01T14:00:00.5-02:00": "03-01 16:00", "2026-03-01 14:00:00 UTC": "03-01 14:00", "1772373600": "03-01 14:00", "1772373600000": "03-01 14:00",
		"": "", "60": "", "01/03/2026": "", "1d-25h": "", "--1h": "", "2026-02-30": "",
	} {
		got, err := ParseTime(text, now)
		if (err != nil) != (want == "") || (err == nil && got.UTC().Format("01-02 15:04") != want) {
			t.Errorf("%q gives %v, %v", text, got.UTC(), err)
		}
	}
}

func TestParseSelector(t *testing.T) {
	for text, want := range map[string]string{
		` { job = "shop", pod=~'a\\..*' , } `: `{job="shop",pod=~"a\\..*"}`, "job=shop,v!=`a\"b`": `{job="shop",v!="a\"b"}`, `{}`: `{}`, `k8s.pod!~"a,}"`: `{"k8s.pod"!~"a,}"}`,
		`{job="shop"`: "", `cpu{job="shop"}`: "", `job=="a"`: "", `a="b" c="d"`: "", `a=~"("`: "", `a="\q"`: "",
	} {
		if got, err := ParseSelector(text); (err != nil) != (want == "") || (err == nil && got.String() != want) {
			t.Errorf("%s gives %s, %v", text, got, err)
		}
	}
}

func FuzzSelector(f *testing.F) {
	f.Add(`{job="shop",'a b'=~'x\'"y',v!=1.2}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseTime(text, time.Unix(1e9, 0))
		selector, err := ParseSelector(text)
		if m, labelErr := ParseLabel(text, false); err != nil && labelErr != nil {
			return
		} else if err != nil {
			selector = Selector{m}
		}
		if again, err := ParseSelector(selector.String()); err != nil || !slices.Equal(again, selector) {
			t.Errorf("%s is read back as %s, %v", selector, again, err)
		}
	})
}

func FuzzField(f *testing.F) {
	f.Add(appendText(appendNumber(nil, 3, -1), 5, "profile"), "more")
	f.Fuzz(func(t *testing.T, message []byte, text string) {
		content, found, err := field(message, 5)
		if found && !bytes.Contains(message, content) {
			t.Errorf("%q is not in the message", content)
		}
		if got, _, _ := field(appendText(message, 5, text), 5); !found && err == nil && string(got) != text {
			t.Errorf("a field that was added is read as %q", got)
		}
	})
}

func TestTheMeanKeepsTheTotalAndEachStack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		n, values := 1+r.Int64N(50), make([]int64, 50+r.IntN(100))
		for i := range values {
			values[i] = 1 + r.Int64N(1<<r.IntN(12))
		}
		m := &merged{Set: profileOf(run.Heap, values...)}
		sum := m.Sum("inuse_space")
		m.average([]point{{count: float64(n)}})
		for i, got := range append(m.Values, m.Sum("inuse_space")) {
			if want := append(values, sum)[i]; got < 0 || max(got*n-want, want-got*n) > n {
				t.Fatalf("%d of %d snapshots became %d", want, n, got)
			}
		}
	}
}
