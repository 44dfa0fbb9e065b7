package proof

import (
	"context"
	"errors"
	"path/filepath"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
)

// runOwnTests builds and runs the tests that come with a rewrite. They are built without the package's
// other tests, which may be slow, or need modules that are not at hand.
func (t *trial) runOwnTests(ctx context.Context) error {
	passed := 0
	for _, pkg := range t.Packages {
		files := pkg.WithoutTests().With(t.new.Files) // an earlier rewrite's tests may have helpers for these
		found := false
		for path, content := range t.ownTests {
			if filepath.Dir(path) == pkg.Dir {
				files[path], found = content, true
			}
		}
		if !found {
			continue
		}
		t.Progress.Step("%s: the tests that come with it", t.label)
		binary, err := testBinary(ctx, t.tool, pkg, gotool.Variant{Files: files})
		if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
			t.add(result.NewCheck(result.CheckBuild, result.Failed, "its own test does not compile: %s", gotool.FirstComplaint(broken.Output)))
			return nil
		} else if err != nil {
			return err
		}
		r, err := t.runTests(ctx, testRun{pkg: pkg, binary: binary})
		if err != nil {
			return err
		}
		if failed := r.failed(); len(failed) > 0 {
			t.add(result.NewCheck(result.CheckOwnTests, result.Failed, "%s, which comes with it, fails: %s", failed[0], r.why(failed[0])))
			return nil
		}
		passed += r.count()
	}
	if passed > 0 {
		t.add(result.NewCheck(result.CheckOwnTests, result.Passed, "the new code comes with %s, with no failure", unit.Plural(passed, "test")))
	}
	return nil
}
