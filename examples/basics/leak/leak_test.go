package leak

import (
	"strings"
	"testing"
	"time"
)

func after(delay time.Duration) Replica {
	return func(query string) string {
		time.Sleep(delay)
		return strings.ToUpper(query)
	}
}

func TestFirstDoesNotWaitForTheOthers(t *testing.T) {
	stuck := func(string) string {
		<-t.Context().Done()
		return "late"
	}
	if got := First("go", []Replica{stuck, after(0)}); got != "GO" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkFirst(b *testing.B) {
	replicas := []Replica{after(time.Millisecond), after(2 * time.Millisecond)}
	for b.Loop() {
		First("go", replicas)
	}
}
