package traffic

import (
	"bufio"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"
)

// largeInputs are the shapes of file that cost the most memory for their size, and a usual one of each format.
var largeInputs = []struct {
	name, start, end string
	item             func(i int) string
}{
	{"usual.csv", "id,email,token\n", "", func(i int) string { return fmt.Sprintf("%d,user%d@shop.test,%016x\n", i, i, i*7919) }},
	{"tokens.csv", "token,id\n", "", func(i int) string { return fmt.Sprintf("k%031x,%d\n", i*7919, i%10) }},
	{"digits.csv", "id\n", "", func(i int) string { return fmt.Sprintln(i % 10) }},
	{"headers.har", `{"log":{"entries":[`, "{}]}}", func(i int) string {
		headers := strings.Repeat(fmt.Sprintf(`{"name":"x-field","value":"%032d"},`, i), 8)
		return fmt.Sprintf(`{"startedDateTime":"2026-03-01T10:00:00Z","request":{"method":"GET","url":"https://shop.test/items/%d","headers":[%s{}]},"response":{"status":200}},`, i, headers)
	}},
	{"one-download.har", `{"log":{"entries":[{"request":{"method":"GET","url":"https://shop.test/"},"response":{"content":{"text":"`, `"}}}]}}`, func(int) string { return strings.Repeat("QUJD", 256) }},
}

func writeLarge(t testing.TB, shape, size int) string {
	input := largeInputs[shape]
	f, err := os.Create(filepath.Join(t.TempDir(), input.name))
	if err != nil {
		t.Fatal(err)
	}
	w := bufio.NewWriter(f)
	written, _ := w.WriteString(input.start)
	for i := 0; written < size; i++ {
		n, err := w.WriteString(input.item(i))
		if written += n; err != nil {
			t.Fatal(err)
		}
	}
	_, _ = w.WriteString(input.end)
	if w.Flush() != nil || f.Close() != nil {
		t.Fatal("the file could not be written")
	}
	return f.Name()
}

// sourceOf reads a file as a load does.
func sourceOf(t testing.TB, path string) *Source {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	if strings.HasSuffix(path, ".csv") {
		table, err := ReadTable(path)
		must(err)
		source, err := NewSource([]Target{{Method: "GET", URL: "a.test/{{csv." + table.Columns[0] + "}}"}}, table)
		must(err)
		return source
	}
	origin := &url.URL{Scheme: "http", Host: "a.test"}
	log, err := ReadLog(path)
	must(err)
	must(log.Choose(Choice{Origin: origin}))
	return log.Source(origin)
}

func heapBytes() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

func TestALoadKeepsLittleMoreThanItsFile(t *testing.T) {
	const size = 2 << 20
	for shape, input := range largeInputs {
		path := writeLarge(t, shape, size)
		runtime.GC()
		before := heapBytes()
		source := sourceOf(t, path)
		runtime.GC()
		if kept := (heapBytes() - before) / size; kept > 1.4 {
			t.Errorf("%s: %.2f times its size is kept", input.name, kept)
		}
		runtime.KeepAlive(source)
	}
}

// BenchmarkLargeInput reports the peak of the heap as a multiple of the file's 200 MB. It is to stay under 2.
func BenchmarkLargeInput(b *testing.B) {
	const size = 200e6
	for shape, input := range largeInputs {
		b.Run(input.name, func(b *testing.B) {
			path := writeLarge(b, shape, size)
			done, peak := make(chan struct{}), make(chan float64)
			runtime.GC()
			go func() {
				most := 0.0
				for {
					select {
					case <-done:
						peak <- most
						return
					case <-time.After(time.Millisecond):
						most = max(most, heapBytes())
					}
				}
			}()
			for b.Loop() {
				sourceOf(b, path)
				runtime.GC()
			}
			close(done)
			b.ReportMetric(<-peak/size, "peak/size")
		})
	}
}
