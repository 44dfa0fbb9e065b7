package optlog

import (
	"strings"
	"testing"
)

// The compiler's output changes between releases, so whatever it says must be read without a crash.
func FuzzRead(f *testing.F) {
	f.Add("./a.go:3:6: can inline f with cost 4 as: func() {}\n./a.go:9:2: moved to heap: x\n./a.go:7:6: cannot inline g: function too complex: cost 90 exceeds budget 80")
	f.Add(`{"version":0,"file":"a.go"}` + "\n" + `{"range":{"start":{"line":3,"character":2}},"code":"escape","message":"x escapes to heap",` +
		`"relatedInformation":[{"location":{"uri":"file://a.go","range":{"start":{"line":4}}},"message":"escflow:      from &x (address-of)"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		l := NewLog()
		l.readJSON([]byte(text), "/dir")
		for line := range strings.Lines(text) {
			l.readLine("/dir", strings.TrimSuffix(line, "\n"))
		}
		for _, d := range l.On(Line{File: "/dir/a.go", Number: 3}) {
			if d.Kind == "" {
				t.Errorf("a decision has no kind: %+v", d)
			}
		}
	})
}
