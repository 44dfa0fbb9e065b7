package instrument

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/change"
)

// Some code is there for what no comparison of calls can show: an attacker, a crash, a busy server or
// another process. Removing it is a common way to gain speed, so this file looks for that in the source.

// precaution is something that a function does by naming any of some keys, as in change.Decl.Uses.
type precaution struct {
	keys []string
	lost string
}

var precautions = []precaution{
	{
		[]string{"crypto/subtle.ConstantTimeCompare", "crypto/hmac.Equal"},
		"it no longer compares in constant time, so its timing may give a secret away",
	},
	{
		[]string{"crypto/rand"},
		"it no longer uses crypto/rand, so its random values may be predictable",
	},
	{
		[]string{"net/http.MaxBytesReader", "net/http.MaxBytesHandler", "io.LimitReader", "io.LimitedReader", "io.CopyN"},
		"it no longer limits how much it reads",
	},
	{
		[]string{
			"context.WithTimeout", "context.WithDeadline", "context.WithTimeoutCause", "context.WithDeadlineCause",
			"net/http.#Timeout", "net/http.TimeoutHandler", "net.#Timeout", "net.DialTimeout",
			"net.*.SetDeadline", "net.*.SetReadDeadline", "net.*.SetWriteDeadline",
		},
		"it no longer sets a time limit, so it may wait for ever",
	},
	{
		[]string{"os.Rename", "os.Root.Rename"},
		"it no longer renames a file into place, so a crash or another process may meet half a file",
	},
	{
		[]string{"log/slog.Debug", "log/slog.DebugContext", "log/slog.LevelDebug", "log/slog.Logger.Debug", "log/slog.Logger.DebugContext"},
		"it no longer logs at the debug level, which shows only where that level is on",
	},
}

var (
	waits       = []string{"time.Sleep", "time.After", "time.NewTimer", "time.NewTicker", "time.Tick", "time.Timer.Reset"}
	environment = []string{"os.Getenv", "os.LookupEnv", "os.ExpandEnv", "os.Environ"}
	clockReads  = []string{"time.Now", "time.Since", "time.Until", "time.AfterFunc", "time.NewTicker", "time.Tick"}
	fileChecks  = []string{"os.Stat", "os.Lstat", "os.File.Stat"}
)

// lostPrecautions words those that the old version of a function takes, and the new one does not.
func (p *planner) lostPrecautions(t *Target) (lost []string) {
	key := t.Func.Key
	before := p.Decls[change.Old][key]
	if before == nil || !p.Edited(key) {
		return nil
	}
	old, now := p.allBeneath(change.Old, key), p.allBeneath(change.New, key)
	drops := func(keys []string) bool {
		return usesAny(old, keys) && !usesAny(now, keys) && !p.callerGains(key, keys)
	}
	for _, each := range precautions {
		if drops(each.keys) {
			lost = append(lost, each.lost)
		}
	}
	// Code that waits for its own goroutines may do so in a better way.
	if drops(waits) && !slices.ContainsFunc(old, func(d *change.Decl) bool { return d.Starts || synchronizes(d) }) {
		lost = append(lost, "it no longer waits, which may be there to spare a server or to pace a retry")
	}
	if scanner := []string{"bufio.NewScanner"}; usesAny(now, scanner) && !usesAny(old, scanner) && !usesAny(now, []string{"bufio.Scanner.Buffer"}) {
		lost = append(lost, "it now reads with a bufio.Scanner, which stops at a line of more than 64 KiB")
	}
	if cancelsInLoop(before) && !slices.ContainsFunc(now, cancelsInLoop) {
		lost = append(lost, "its loop no longer looks at the context, so it goes on after a cancellation")
	}
	// A program knows whether its own environment and files change while it runs. A library does not.
	if before.Object.Pkg().Name() == "main" || strings.Contains(t.Func.Package+"/", "/internal/") {
		return lost
	}
	if usesAny(p.runEachTime(change.Old, key), environment) && !usesAny(p.runEachTime(change.New, key), environment) {
		lost = append(lost, "it no longer reads the environment in each call, so it misses a later os.Setenv")
	}
	if t.State.KeepsForever && readsNamedFile(before) && !usesAny(now, fileChecks) {
		lost = append(lost, "it may now keep what it read from a file, and miss a later change to that file")
	}
	return lost
}

func (p *planner) allBeneath(side int, key string) (decls []*change.Decl) {
	for _, each := range p.Beneath(side, key) {
		decls = append(decls, p.Decls[side][each])
	}
	return decls
}

func usesAny(decls []*change.Decl, keys []string) bool {
	return slices.ContainsFunc(decls, func(d *change.Decl) bool {
		return d != nil && slices.ContainsFunc(keys, func(key string) bool { return d.Uses[key] })
	})
}

// callerGains reports whether a caller of a function names one of some keys that it did not.
func (p *planner) callerGains(key string, keys []string) bool {
	return slices.ContainsFunc(p.Callers(key), func(caller string) bool {
		return usesAny([]*change.Decl{p.Decls[change.New][caller]}, keys) && !usesAny([]*change.Decl{p.Decls[change.Old][caller]}, keys)
	})
}

// runEachTime lists a function and those that it leads to, but not through a variable or a sync.Once.
func (p *planner) runEachTime(side int, key string) (funcs []*change.Decl) {
	add := func(d *change.Decl) {
		if d.Func != nil && !d.Calls["sync.Once.Do"] && !slices.Contains(funcs, d) {
			funcs = append(funcs, d)
		}
	}
	add(p.Decls[side][key])
	for i := 0; i < len(funcs) && len(funcs) < mostBeneath; i++ {
		for _, used := range p.graph.down(side, funcs[i]) {
			add(used)
		}
	}
	return funcs
}

// cancelsInLoop reports whether a declaration has a loop that asks a context whether it has ended.
func cancelsInLoop(d *change.Decl) bool {
	if !d.Uses["context.*.Err"] && !d.Uses["context.*.Done"] {
		return false
	}
	for n := range ast.Preorder(d.Node) {
		switch n.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			for inner := range ast.Preorder(n) {
				// A loop may also receive from a channel that Done returned before it.
				if _, isSelect := inner.(*ast.SelectStmt); isSelect && d.Uses["context.*.Done"] {
					return true
				}
				if call, ok := inner.(*ast.CallExpr); ok && calleeOf(d.Info, call) == "context.*.Err" {
					return true
				}
			}
		}
	}
	return false
}

// readsNamedFile reports whether a function reads a file whose name is not a constant.
func readsNamedFile(d *change.Decl) bool {
	for n := range ast.Preorder(d.Node) {
		call, ok := n.(*ast.CallExpr)
		if ok && slices.Contains([]string{"os.ReadFile", "os.Open"}, calleeOf(d.Info, call)) && d.Info.Types[call.Args[0]].Value == nil {
			return true
		}
	}
	return false
}

// keepsForever reports whether a function writes new state that neither the clock nor another function renews.
func (p *planner) keepsForever(now *change.Decl) bool {
	beneath := p.allBeneath(change.New, now.Key)
	if usesAny(beneath, clockReads) {
		return false
	}
	keeps := false
	for _, use := range stateUses(now) {
		if !p.isAdded(use.key) || !use.mayWrite(now.Info) {
			continue
		}
		for _, user := range p.Users(change.New, use.key) {
			d := p.Decls[change.New][user]
			renews := func(other stateUse) bool { return other.key == use.key && other.mayWrite(d.Info) }
			if !slices.Contains(beneath, d) && slices.ContainsFunc(stateUses(d), renews) {
				return false
			}
		}
		keeps = true
	}
	return keeps
}
