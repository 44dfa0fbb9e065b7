package fault

import (
	"strings"
	"testing"
)

func TestPanicOfAGoroutineIsFatalButPlain(t *testing.T) {
	reported := make(chan error)
	defer func(usual func(error)) { Fatal = usual }(Fatal)
	Fatal = func(err error) { reported <- err }
	go func() {
		defer ExitOnPanic()
		panic("odd input")
	}()
	e := From(<-reported)
	if first, _, _ := strings.Cut(e.Detail, "\n"); !strings.Contains(e.Cause, "odd input") || !strings.Contains(first, "panic_test.go") {
		t.Errorf("got %#v", e)
	}
}

func TestPanicVariableLetsAPanicThrough(t *testing.T) {
	t.Setenv(PanicVariable, "1")
	defer func() {
		if got := recover(); got != "odd input" {
			t.Errorf("recovered %v", got)
		}
	}()
	_ = Catch(func() { panic("odd input") })
}
