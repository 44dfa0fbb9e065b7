package attach

import (
	"bytes"
	"runtime"
	"runtime/pprof"
	"testing"
	"time"

	"whet.example/whet/internal/measure/agent"
)

func TestMemStatsOfARealHeapProfile(t *testing.T) {
	var text bytes.Buffer
	if err := pprof.Lookup("heap").WriteTo(&text, 1); err != nil {
		t.Fatal(err)
	}
	stats := agent.ParseStats(string(memStats(text.Bytes(), time.Now())))
	for field, name := range memStatsNames {
		if _, ok := stats[name]; !ok && (field != "MaxRSS" || runtime.GOOS == "linux") {
			t.Errorf("%s is missing from %v", field, stats)
		}
	}
	if got := memStats([]byte("<html>log in</html>"), time.Now()); got != nil {
		t.Errorf("a page gives %q", got)
	}
}
