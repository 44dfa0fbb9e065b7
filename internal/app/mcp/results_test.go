package mcp

import (
	"path/filepath"
	"strings"
	"testing"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
)

func TestOnlyThisMachineIsLoopback(t *testing.T) {
	for address, want := range map[string]bool{
		"localhost:8080/items": true, "http://127.0.0.1:80/{{seq}}": true, "grpc://[::1]:9/a.B/C": true, ":8080/items": true,
		"localhost/go?to=http://example.invalid": true, "tcp://127.0.0.2:5432": true,

		"example.invalid/localhost": false, "localhost.example.invalid": false, "http://localhost:80@example.invalid/": false,
		"example.invalid?x=http://localhost": false, "http://{{csv.host}}/": false, "192.0.2.1:80": false, "0x7f.1": false, "": false,
	} {
		if got := isLoopback(address); got != want {
			t.Errorf("%q: got %v", address, got)
		}
	}
}

func TestAResultIsMaskedAndCut(t *testing.T) {
	const secret = "opensesame-0123456789"
	redact.Also(secret)
	top := t.TempDir()
	v := &result.Verification{Verdict: result.Rejected, Reason: "it prints \x1b[2J" + secret + strings.Repeat(" and more", 1000)}
	for range 100 {
		v.Unchecked = append(v.Unchecked, result.Unchecked{File: filepath.Join(top, "api", "a.go"), Line: 123456})
		v.Comparisons = append(v.Comparisons, result.Comparison{Verdict: "same"})
	}
	v.Comparisons[99] = result.Comparison{Verdict: "worse", Ratio: 1.23456789, Old: 1.23456789e-9}
	got, err := cleaned(folder(top), verificationOf(v))
	if err != nil || strings.Contains(got.Reason, secret) || strings.Contains(got.Reason, "\x1b") || len(got.Reason) > longestText+3 {
		t.Errorf("the reason is %q, %v", got.Reason, err)
	}
	if u := got.Unchecked[0]; u.File != "api/a.go" || u.Line != 123456 || len(got.Unchecked)+got.Omitted["unchecked"] != 100 {
		t.Errorf("got %+v, with %v left out", got.Unchecked, got.Omitted)
	}
	if c := got.Comparisons[0]; c.Verdict != "worse" || c.Ratio != 1.235 || c.Old != 1.235e-9 {
		t.Errorf("the first comparison is %+v", c)
	}
}
