package gotool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"whet.example/whet/internal/base/fault"
)

// Requirements is a private copy of the main module's go.mod and go.sum.
type Requirements struct {
	Mod, Sum string   // the copies; build with -modfile=Mod
	Changes  []string // as go get words them
}

// ModFiles returns the go.mod and the go.sum that builds use.
func (t *Tool) ModFiles() (mod, sum string) {
	mod = cmp.Or(t.flags.modfile, t.Env.GOMOD)
	if !filepath.IsAbs(mod) {
		mod = filepath.Join(t.Dir, mod)
	}
	return mod, strings.TrimSuffix(mod, ".mod") + ".sum"
}

// Flags returns the user's build flags, apart from those in GOFLAGS.
func (t *Tool) Flags() []string { return slices.Clone(t.flags.given) }

// Replaced reports whether go.mod replaces a module.
func (t *Tool) Replaced(m *Module) bool {
	path, _ := t.ModFiles()
	data, _ := os.ReadFile(path) // the go command has read it
	f, err := modfile.Parse(path, data, nil)
	return err == nil && slices.ContainsFunc(f.Replace, func(r *modfile.Replace) bool {
		return r.Old.Path == m.Path && (r.Old.Version == "" || r.Old.Version == m.Version)
	})
}

func (t *Tool) copyRequirements() (*Requirements, error) {
	dir, err := t.TempDir("mod")
	if err != nil {
		return nil, err
	}
	r := &Requirements{Mod: filepath.Join(dir, "go.mod"), Sum: filepath.Join(dir, "go.sum")}
	mod, sum := t.ModFiles()
	for from, to := range map[string]string{mod: r.Mod, sum: r.Sum} {
		content, err := os.ReadFile(from)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = os.WriteFile(to, content, 0o600)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// resolve runs a go command that may ask the user's proxy. It keeps to this release of Go, where
// a version that needs a later one would have it download that.
func (t *Tool) resolve(ctx context.Context, r *Requirements, verb string, args ...string) (stdout []byte, stderr string, err error) {
	pinned := &Tool{path: t.path, scratch: t.scratch, env: []string{"GOTOOLCHAIN=local"}}
	if own, ok := ReleaseAt(t.Env.GOROOT); ok {
		pinned.path = own.Path
	}
	stdout, res, err := pinned.run(ctx, slices.Concat([]string{verb, "-modfile=" + r.Mod}, args)...)
	if err == nil && !res.OK() {
		err = &ResolveError{Output: strings.TrimSpace(res.Output)}
	}
	return stdout, res.Output, err
}

// ResolveError is a version, or a list of them, that the go command could not get.
type ResolveError struct{ Output string }

func (e *ResolveError) Error() string { return e.Output }

// Versions lists a module's versions that are not retracted, oldest first.
func (t *Tool) Versions(ctx context.Context, module string) ([]string, error) {
	r, err := t.copyRequirements()
	if err != nil {
		return nil, err
	}
	out, _, err := t.resolve(ctx, r, "list", "-mod=mod", "-m", "-versions", "-json", "--", module)
	if err != nil {
		return nil, err
	}
	var m struct{ Versions []string }
	if err := json.Unmarshal(out, &m); err != nil {
		return nil, fault.New("cannot read the versions of %s: %v", module, err)
	}
	return m.Versions, nil
}

// Upgrade returns the requirements after `go get` of each module@version.
func (t *Tool) Upgrade(ctx context.Context, queries []string) (*Requirements, error) {
	r, err := t.copyRequirements()
	if err != nil {
		return nil, err
	}
	_, said, err := t.resolve(ctx, r, "get", queries...)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(said) {
		change := strings.TrimSpace(strings.TrimPrefix(line, "go: "))
		if verb, _, _ := strings.Cut(change, " "); slices.Contains([]string{"upgraded", "downgraded", "added", "removed"}, verb) {
			r.Changes = append(r.Changes, change)
		}
	}
	// go get knows nothing of which packages are used, and so may leave out sums that they need.
	flags := slices.DeleteFunc(slices.Clone(t.flags.rest), func(flag string) bool { return strings.HasPrefix(strings.TrimLeft(flag, "-"), "modfile=") })
	_, _, err = t.resolve(ctx, r, "list", append(flags, "-mod=mod", "-e", "-deps", "-test", "-f=", filepath.Join(filepath.Dir(t.Env.GOMOD), "..."))...)
	return r, err
}
