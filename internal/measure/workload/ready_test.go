package workload

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestSignsOfReadiness(t *testing.T) {
	for text, want := range map[string]Ready{
		"localhost:8080/healthz": {URL: "http://localhost:8080/healthz", Address: "localhost:8080"},
		"tcp://:9090":            {Address: "127.0.0.1:9090"},
		"log: listening on :80":  {Text: "listening on :80"},
		"2s":                     {After: 2 * time.Second},
	} {
		if got, err := ParseReady(text); got != want || err != nil {
			t.Errorf("%s: got %+v and %v", text, got, err)
		}
	}
	for _, text := range []string{"log:", "tcp://localhost", "amqp://localhost"} {
		if got, err := ParseReady(text); err == nil {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestATextThatIsWrittenInPiecesIsFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "output")
	search := &outputSearch{text: []byte("consuming"), paths: []string{path}, offsets: []int64{0}}
	const output = "connecting to the queue\nconsuming"
	for n := range len(output) + 1 {
		if err := os.WriteFile(path, []byte(output[:n]), 0o644); err != nil {
			t.Fatal(err)
		}
		if search.found() != (n == len(output)) {
			t.Errorf("wrong after %q", output[:n])
		}
	}
}
