package input

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestShardResultsAreFoundInLogsAsTheyAreSaved(t *testing.T) {
	// Nothing is decoded here, so the data need only have the length and the letters of real data.
	data := strings.Repeat("H4sI_-Zz09", 380)
	lines := []string{"whet-shard:1:0/2:0123456789ab:totals:1/1:" + data + ":", "whet-shard:1:1/2:ba9876543210:totals:1/1:" + data + ":"}
	const at = "2026-03-01T12:00:10.123456789Z"
	asJSON := func(value any) string {
		text, _ := json.Marshal(value)
		return string(text)
	}
	docker := func(line string) string {
		return asJSON(map[string]string{"log": line + "\n", "stream": "stdout", "time": at})
	}
	for name, wrap := range map[string]func(string) string{
		"plain":   func(line string) string { return line },
		"CRLF":    func(line string) string { return line + "\r" },
		"kubectl": func(line string) string { return "[pod/whet-load-1-x7k2p/whet] " + at + " " + line },
		"stern":   func(line string) string { return "\x1b[32mwhet-load-1\x1b[0m \x1b[36mwhet\x1b[0m " + line },
		"compose": func(line string) string { return "load-1  | " + line },
		"CRI":     func(line string) string { return at + " stdout F " + line },
		"Docker":  docker,
		"logfmt":  func(line string) string { return fmt.Sprintf("ts=%s pod=a msg=%q", at, line) },
		"CSV":     func(line string) string { return at + `,whet-load-1,"` + line + `"` },
		"collector": func(line string) string {
			return asJSON(map[string]any{"kubernetes": map[string]string{"pod_name": "a"}, "message": docker(line)})
		},
		"Loki": func(line string) string {
			return asJSON(map[string]any{"values": [][]string{{"1772366410000000000", line}}})
		},
		"PHP's JSON": func(line string) string { return strings.ReplaceAll(docker(line), "/", `\/`) },
		"CRI in pieces": func(line string) string {
			return at + " stdout P " + line[:9] + "\n" + at + " stderr F    9 s  100 requests\n" + at + " stdout F " + line[9:]
		},
		"CRI, by grep -H": func(line string) string {
			const prefix = "/var/log/pods/default_whet-load-20260301-120000-1-x7k2p_0a1b2c3d/whet/0.log:" + at
			return prefix + " stdout F " + line
		},
	} {
		var text strings.Builder
		for _, line := range slices.Insert(slices.Clone(lines), 1, "statuses  200: 100", "password=hunter2") {
			text.WriteString(wrap(line) + "\n")
		}
		path := filepath.Join(t.TempDir(), "pods.log")
		if err := os.WriteFile(path, []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
		if c := Read(context.Background(), File{Name: name, Path: path}); c.Err != nil || !slices.Equal(strings.Fields(string(c.Shards)), lines) {
			t.Errorf("%s: %v, %.200q", name, c.Err, c.Shards)
		}
	}
}
