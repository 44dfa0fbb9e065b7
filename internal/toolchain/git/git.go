// Package git reads a repository's commits. It never changes the checkout, the index, the stash or a ref.
package git

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
)

// Repo is a checkout.
type Repo struct {
	Root string
	path string // of the git command
}

// Commit is one commit.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

// Short is the start of the commit's id.
func (c Commit) Short() string { return c.ID[:min(len(c.ID), 10)] }

// Open finds the checkout that holds dir.
func Open(ctx context.Context, dir string) (*Repo, error) {
	path, err := exec.LookPath("git")
	if err != nil {
		return nil, fault.New("git is not on PATH, and whet needs it to read commits").Try("install git, or name two folders that hold the two versions")
	}
	r := &Repo{Root: dir, path: path}
	root, err := r.run(ctx, nil, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fault.New("%s is not in a git checkout", dir).Quote(fault.From(err).Detail).Try("run whet in your repository, or name two folders or files")
	}
	r.Root = filepath.FromSlash(strings.TrimSuffix(root, "\n"))
	return r, nil
}

func (r *Repo) run(ctx context.Context, env []string, args ...string) (string, error) {
	// A hook that runs whet has these set, for the user's own index and for another folder.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return name == "GIT_INDEX_FILE" || name == "GIT_DIR" || name == "GIT_WORK_TREE"
	})
	quiet := []string{"-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", "-c", "core.sparseCheckout=false", "-c", "core.hooksPath=" + os.DevNull, "-c", "log.showSignature=false"}
	var out bytes.Buffer
	res, err := proc.Run(ctx, proc.Cmd{Path: r.path, Args: append(quiet, args...), Dir: r.Root, Stdout: &out, Env: slices.Concat(inherited, env, []string{"GIT_OPTIONAL_LOCKS=0"})})
	if err == nil && !res.OK() {
		if err = fault.DiskFull(res.Output); err == nil {
			err = fault.New("git %s failed", args[0]).Quote(strings.TrimSpace(res.Output)).Try("mend the repository until that works in %s", r.Root)
		}
	}
	return out.String(), err
}

// Resolve returns the commit that a ref names.
func (r *Repo) Resolve(ctx context.Context, ref string) (Commit, error) {
	id, err := r.run(ctx, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if ctx.Err() != nil {
		return Commit{}, context.Cause(ctx)
	} else if err != nil {
		remedy := "check its spelling with `git branch -a` or `git tag`, or fetch it"
		if _, err := r.run(ctx, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", "origin/"+ref+"^{commit}"); err == nil {
			remedy = "did you mean origin/" + ref + "?"
		} else if shallow, _ := r.run(ctx, nil, "rev-parse", "--is-shallow-repository"); shallow == "true\n" {
			remedy = "this clone is shallow, so run `git fetch --unshallow`, or fetch that ref"
		}
		return Commit{}, fault.New("%q is not a git ref here, nor a file or a run", ref).Try("%s", remedy)
	}
	id = strings.TrimSpace(id)
	subject, err := r.run(ctx, nil, "log", "-1", "--format=%s", id, "--")
	return Commit{ID: id, Subject: strings.TrimSpace(subject)}, err
}

// MergeBase returns the last commit that two have in common.
func (r *Repo) MergeBase(ctx context.Context, a, b Commit) (Commit, error) {
	id, err := r.run(ctx, nil, "merge-base", a.ID, b.ID)
	if err != nil {
		return Commit{}, fault.New("%s and %s have no commit in common", a.Short(), b.Short()).Try("if the clone is shallow, run `git fetch --unshallow`")
	}
	return r.Resolve(ctx, strings.TrimSpace(id))
}

// Suspects lists the commits that lead to bad and to none of good, with those that best halve them first.
func (r *Repo) Suspects(ctx context.Context, bad string, good []string) (ids []string, err error) {
	out, err := r.run(ctx, nil, slices.Concat([]string{"rev-list", "--bisect-all", bad, "--not"}, good, []string{"--"})...)
	for line := range strings.Lines(out) {
		id, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		ids = append(ids, id)
	}
	return ids, err
}

// Dirty reports whether the working tree differs from HEAD.
func (r *Repo) Dirty(ctx context.Context) (bool, error) {
	out, err := r.run(ctx, nil, "status", "--porcelain")
	return out != "", err
}

// list runs a command that prints names, each ended by a zero byte.
func (r *Repo) list(ctx context.Context, env []string, args ...string) ([]string, error) {
	out, err := r.run(ctx, env, append(args, "-z")...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}
