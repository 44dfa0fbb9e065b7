//go:build slow && unix

package examples_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"whet.example/whet/internal/proof/mutate"
)

// The oracle says, without whet, whether a mutant changes behaviour. It does if a test of the changed packages
// passes with the right patch and not with the mutant, or if the case's TestDigest logs another digest.

// longestTests bounds the tests of one package. Those that have not passed by then are left out.
const longestTests = 45 * time.Second

// baseline is what the tests show of the right patch.
type baseline struct {
	digest string
	passed map[string][]string // the names of tests, by package
	took   time.Duration
	err    error
}

// goTest runs tests on the patched copy. A mutant can allocate without end, so their memory is limited to 2 GB.
func (s *subject) goTest(ctx context.Context, timeout time.Duration, args ...string) (string, error) {
	const limited = `sh -c 'ulimit -d 2000000; exec "$0" "$@"'`
	// A library's tests can need modules that the case does not list.
	common := []string{"test", "-mod=mod", "-vet=off", "-count=1", "-exec", limited, "-timeout", timeout.String()}
	return s.patched.output(ctx, "go", append(common, args...)...)
}

var loggedDigest = regexp.MustCompile(`digest \w+`)

func (s *subject) digest(ctx context.Context, flags ...string) (string, error) {
	out, err := s.goTest(ctx, longestTests, append(flags, "-run", "^TestDigest$", "-v", s.pkg)...)
	return loggedDigest.FindString(out), err
}

func (s *subject) takeBaseline(ctx context.Context) (b baseline) {
	if s.isCase {
		if b.digest, b.err = s.digest(ctx); b.err != nil {
			return b
		}
	}
	// Some tests may fail or not build, as those that need the network do.
	out, _ := s.goTest(ctx, longestTests, append([]string{"-json"}, s.changedPackages()...)...)
	b.passed = map[string][]string{}
	for line := range strings.Lines(out) {
		var event struct {
			Action, Package, Test string
			Elapsed               float64
		}
		if json.Unmarshal([]byte(line), &event) != nil || event.Action != "pass" {
			continue
		}
		if event.Test != "" && !strings.Contains(event.Test, "/") {
			b.passed[event.Package] = append(b.passed[event.Package], event.Test)
			b.took += time.Duration(event.Elapsed * float64(time.Second))
		}
	}
	return b
}

// What the oracle can say of a mutant.
const (
	killedByDigest = "killed by the digest"
	killedByTests  = "killed by tests"
	survived       = "survived"
)

// judge runs the oracle on a mutant. It writes files whose names start with prefix.
func (s *subject) judge(ctx context.Context, m mutate.Mutant, prefix string) (string, error) {
	s.baselineOnce.Do(func() { s.baseline = s.takeBaseline(ctx) })
	source, overlayFile := prefix+".go.txt", prefix+".overlay.json"
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{s.patched.path(m.File): source}})
	err = errors.Join(s.baseline.err, err, os.WriteFile(source, m.Source, 0o644), os.WriteFile(overlayFile, overlay, 0o644))
	if err != nil {
		return "", err
	}
	if s.baseline.digest != "" {
		// A mutant that makes the test fail logs no digest.
		if digest, _ := s.digest(ctx, "-overlay", overlayFile); digest != s.baseline.digest {
			return killedByDigest, ctx.Err()
		}
	}
	ran := 0
	for _, pkg := range s.changedPackages() {
		tests := s.baseline.passed[pkg]
		if len(tests) == 0 {
			continue
		}
		timeout, only := 20*time.Second+4*s.baseline.took, "^("+strings.Join(tests, "|")+")$"
		if _, err := s.goTest(ctx, timeout, "-overlay", overlayFile, "-failfast", "-run", only, pkg); err != nil {
			return killedByTests, ctx.Err()
		}
		ran += len(tests)
	}
	return fmt.Sprintf("%s %d tests", survived, ran), nil
}
