package workload

import (
	"os"
	"path/filepath"
	"testing"

	"whet.example/whet/internal/toolchain/gotool"
)

func TestASubBenchmarkIsNotBlamedForItsSibling(t *testing.T) {
	p := &gotool.Package{Dir: t.TempDir(), TestGoFiles: []string{"m_test.go"}}
	if err := os.WriteFile(filepath.Join(p.Dir, "m_test.go"), []byte(`package m
func BenchmarkX(b *testing.B) {
	b.Run("by count", func(b *testing.B) { for range b.N { work(b.N) } })
	b.Run("sound", func(b *testing.B) { for range b.N { work(9) } })
	b.Run("sized", func(b *testing.B) {
		b.Run(size, func(b *testing.B) { for range b.N { work(b.N) } })
	})
}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, line := range map[string]int{"by_count": 3, "by_count#01": 3, "sound": 0, "sized/10": 6} {
		if got := shapeOf(p, "BenchmarkX/"+name).count; got != line {
			t.Errorf("%s: b.N is an input on line %d, want %d", name, got, line)
		}
	}
}
