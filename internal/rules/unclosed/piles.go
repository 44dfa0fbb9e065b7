package unclosed

import (
	"fmt"
	"go/ast"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// Pile is something measured that an unreleased resource would explain.
type Pile struct {
	// Key is the same for the same pile in another run.
	Key   string
	Kinds []*Kind
	Fact  string
	// Share is of what Of names, as a finding's is.
	Share, Amount float64
	Of            string
	// Line, if set, is the one that makes the resource, and Starter one that starts the goroutines which wait for it.
	Line, Starter stack.Frame
	// Groups are the goroutines that it keeps waiting.
	Groups []*blocked.Group
	// Sure is set if nothing but an unreleased resource can cause it, and Weak if it was not seen to grow or to last.
	Sure, Weak bool
}

// Evidence is what was measured of one process.
type Evidence struct {
	Snapshots   []*blocked.Snapshot
	Retained    []evidence.Retained
	Descriptors *run.Descriptors
	// Goroutines is the most that there were. Each may have a resource in use.
	Goroutines int64
	// Ran has the user's lines that any profile shows.
	Ran []stack.Frame
}

// ClassesOf names the kinds that an allocation may belong to, for evidence.RetainedUnder.
func ClassesOf(around []stack.Frame) (nouns []string) {
	for _, k := range Kinds {
		if blocked.Through(around, k.Allocators...) {
			nouns = append(nouns, k.Noun)
		}
	}
	return nouns
}

// watcher is a goroutine that a library keeps for each resource that is open.
type watcher struct {
	kind      *Kind
	functions []string
	// users are the functions in which a goroutine is using one. With none, only growth counts.
	users []string
}

// Until Go 1.26: http2clientStream, http2transportResponseBody. Since Go 1.27: net/http/internal/http2.
var watchers = []watcher{
	{
		Body, []string{"net/http.(*persistConn).readLoop", "net/http.(*http2clientStream).writeRequest", "net/http/internal/http2.(*clientStream).writeRequest"},
		[]string{
			"net/http.(*bodyEOFSignal).Read", "net/http.(*persistConn).roundTrip", "net/http/httputil.", "net/http.(*http2ClientConn).",
			"net/http.http2transportResponseBody.Read", "net/http/internal/http2.(*ClientConn).", "net/http/internal/http2.transportResponseBody.Read",
		},
	},
	{Rows, []string{"database/sql.(*Rows).awaitDone"}, []string{"database/sql.(*Rows).Next"}},
	{Tx, []string{"database/sql.(*Tx).awaitDone"}, []string{"database/sql.(*Tx).Query", "database/sql.(*Tx).Exec", "database/sql.(*Tx).Commit", "database/sql.(*Rows).Next"}},
	{DB, []string{"database/sql.(*DB).connectionOpener"}, nil},
	{Client, []string{"google.golang.org/grpc/internal/grpcsync.(*CallbackSerializer).run"}, nil},
	{Context, []string{"context.(*cancelCtx).propagateCancel"}, nil},
}

// many is how many more goroutines or descriptors than are in use make a pile.
const many = 8

// Piles returns all that has piled up, the most telling first.
func (a *Analysis) Piles(e Evidence) (piles []*Pile) {
	piles = heapPiles(e)
	for _, s := range e.Snapshots {
		piles = append(piles, a.poolPile(s), a.cancelPile(s))
		for _, w := range watchers {
			piles = append(piles, a.watcherPile(s, w))
		}
	}
	return slices.DeleteFunc(append(piles, descriptorPiles(e)...), func(p *Pile) bool { return p == nil })
}

func heapPiles(e Evidence) (piles []*Pile) {
	const large, objectsEach = 2 << 20, 100
	for _, r := range e.Retained {
		kind := Kinds[slices.IndexFunc(Kinds, func(k *Kind) bool { return k.Noun == r.Class })]
		p := &Pile{Key: "heap " + r.Class + " " + stack.Owner(r.Line.Function), Kinds: []*Kind{kind}, Line: r.Line, Of: result.OfMemory, Share: r.Share, Amount: float64(r.To)}
		switch {
		case r.Steady:
			p.Fact = fmt.Sprintf("The memory that this call keeps in use grew from %s to %s.", unit.Bytes(float64(r.From)), unit.Bytes(float64(r.To)))
		// A pool of connections is large too, and healthy.
		case r.To >= large && r.Objects > objectsEach*e.Goroutines && (kind == Context || kind == ticker || kind == stmt):
			p.Fact, p.Weak = fmt.Sprintf("This call keeps %s in use, in far more objects than there are goroutines.", unit.Bytes(float64(r.To))), true
		default:
			continue
		}
		piles = append(piles, p)
	}
	return piles
}

// isOpenIn reports whether the source shows that some goroutines have a resource open.
func (a *Analysis) isOpenIn(g *blocked.Group, kinds ...*Kind) bool {
	return slices.ContainsFunc(g.Own, func(f stack.Frame) bool {
		if m := a.Program.Locate(f).Package.Module; m == nil || !m.Main {
			return false
		}
		b := a.At(f)
		return b != nil && slices.ContainsFunc(a.In(b), func(r *Resource) bool { return slices.Contains(kinds, r.Kind) && r.OpenOn(f.Line) })
	})
}

func goroutinePile(s *blocked.Snapshot, key string, match func(*blocked.Group) bool) *Pile {
	p := &Pile{Key: key, Of: result.OfGoroutines, Amount: float64(s.Count(match))}
	p.Share, p.Groups = p.Amount/float64(max(s.Total, 1)), slices.DeleteFunc(slices.Clone(s.Groups), func(g *blocked.Group) bool { return !match(g) })
	return p
}

func (p *Pile) hasStayed() bool {
	return slices.ContainsFunc(p.Groups, func(g *blocked.Group) bool { return g.Progress == blocked.Stayed })
}

// poolPile is the goroutines that wait for a database connection while no goroutine has one.
func (a *Analysis) poolPile(s *blocked.Snapshot) *Pile {
	p := goroutinePile(s, "pool", func(g *blocked.Group) bool { return g.Wait == blocked.Pool && g.Progress != blocked.Moving })
	if p.Amount == 0 || slices.ContainsFunc(s.Groups, func(g *blocked.Group) bool {
		return a.mayHaveConnection(g, p.Groups) || a.isOpenIn(g, Pooled...)
	}) {
		return nil
	}
	if !p.hasStayed() && p.Amount < many {
		return nil
	}
	p.Kinds, p.Weak, p.Sure = Pooled, s.Partial || (s.First == nil && !p.hasStayed()), p.hasStayed() && !s.Partial
	p.Fact = fmt.Sprintf("The pool has run dry: no goroutine is using a connection, and %s in line for one.", isOrAre(p.Amount))
	if s.Partial {
		p.Fact = fmt.Sprintf("%s waited for a connection from the pool until the load gave up.", unit.Plural(int(p.Amount), "request"))
	}
	return p
}

// mayHaveConnection goes by the stack alone. Without source, any goroutine in the same functions as the waiters may have one.
func (a *Analysis) mayHaveConnection(g *blocked.Group, waiters []*blocked.Group) bool {
	for i, f := range g.Own {
		place := a.Program.Locate(f)
		isShared := func(waiter *blocked.Group) bool {
			return slices.ContainsFunc(waiter.Own, func(other stack.Frame) bool { return other.Function == f.Function })
		}
		switch {
		case g.Wait == blocked.Pool:
			if i > 0 && slices.Contains(Transactors, query.LastName(f.Function)) && !g.Through("database/sql.(*DB).BeginTx") {
				return true
			}
		case g.Through("database/sql.", "github.com/jackc/pgx"), slices.Contains(Transactors, query.LastName(f.Function)):
			return true
		case (place.NoSource || place.Untyped) && f.Function != "main.main" && slices.ContainsFunc(waiters, isShared):
			return true
		}
	}
	return false
}

func isOrAre(goroutines float64) string {
	if goroutines == 1 {
		return "1 is"
	}
	return unit.Count(goroutines) + " are"
}

func (a *Analysis) watcherPile(s *blocked.Snapshot, w watcher) *Pile {
	// The goroutine of a connection that is kept alive waits for the network, and that of an open body in a select.
	watches := func(g *blocked.Group) bool {
		return g.Through(w.functions...) && g.State != "IO wait" && len(g.Own) == 0
	}
	p := goroutinePile(s, "goroutines "+w.kind.Noun, watches)
	open, before, least := int64(p.Amount), int64(p.Amount), int64(many)
	if s.First != nil {
		before = s.First.Count(watches)
	}
	isWaitedFor := s.Count(func(g *blocked.Group) bool {
		return g.Progress == blocked.Stayed && g.Through("net/http.(*Transport).getConn")
	}) > 0
	if p.hasStayed() && (w.kind.Pooled || (w.kind == Body && isWaitedFor)) {
		least = 2
	}
	grew := open-before >= many
	if open < least || (w.users == nil && (!grew || !p.hasStayed())) {
		return nil
	}
	unused := open - s.Count(func(g *blocked.Group) bool { return g.Through(w.users...) || a.isOpenIn(g, w.kind) })
	if unused < least || 2*unused < open {
		return nil
	}
	p.Kinds, p.Weak = []*Kind{w.kind}, (!grew && !p.hasStayed()) || open < many
	p.Sure = w.users != nil && !p.Weak && unused >= 4*many
	p.Fact = fmt.Sprintf("%s wait in %s, each for a %s to be released.", unit.Plural(int(open), "goroutine"), stack.Short(firstOf(p.Groups[0], w.functions)), w.kind.Noun)
	if grew {
		p.Fact += fmt.Sprintf(" At first there were %s.", unit.Count(float64(before)))
	}
	return p
}

func firstOf(g *blocked.Group, functions []string) string {
	return functions[slices.IndexFunc(functions, func(name string) bool { return g.Through(name) })]
}

// cancelPile is the user's own goroutines that wait for a context to be cancelled, if their number grows.
func (a *Analysis) cancelPile(s *blocked.Snapshot) *Pile {
	for _, g := range s.Groups {
		if s.First == nil || g.Count < many || g.Progress != blocked.Stayed || (g.Wait != blocked.Receive && g.Wait != blocked.Select) || len(g.Own) == 0 {
			continue
		}
		same := func(other *blocked.Group) bool { return len(other.Own) > 0 && other.Own[0] == g.Own[0] }
		before := s.First.Count(same)
		if g.Count-before < many || !waitsForContext(a.At(g.Own[0]), g.Own[0].Line) {
			continue
		}
		p := goroutinePile(s, "cancel "+stack.Owner(g.Own[0].Function), same)
		p.Kinds, p.Starter = []*Kind{Context}, g.Creator
		p.Fact = fmt.Sprintf("The goroutines that wait in %s for it to be cancelled grew from %s to %s.", stack.Short(g.Own[0].Function), unit.Count(float64(before)), unit.Count(p.Amount))
		return p
	}
	return nil
}

func waitsForContext(b *paths.Body, line int) bool {
	return b != nil && slices.ContainsFunc(b.NodesOn(line), func(n ast.Node) bool {
		return slices.ContainsFunc(paths.Each[*ast.CallExpr](n), func(call *ast.CallExpr) bool { return b.CallTo(call, "(context.Context).Done") != nil })
	})
}

// descriptorPiles are the files and sockets that outnumber the goroutines. The collector closes those that are lost,
// so their number rises and falls. One that rises once and stays is that of a pool.
func descriptorPiles(e Evidence) (piles []*Pile) {
	if e.Descriptors == nil {
		return nil
	}
	add := func(what string, count run.Counted, least int64, kinds ...*Kind) {
		if count.Peak-e.Goroutines >= least && (count.Opened >= 2*count.Peak || count.StillRising) {
			piles = append(piles, &Pile{
				Key: what + " " + kinds[0].Noun, Kinds: kinds, Of: result.OfDescriptors, Amount: float64(count.Peak),
				Share: float64(count.Peak) / float64(e.Descriptors.Files.Peak+e.Descriptors.Sockets.Peak),
				Fact:  fmt.Sprintf("Up to %s %s were open at once, with at most %s.", unit.Count(float64(count.Peak)), what, unit.Plural(int(e.Goroutines), "goroutine")),
			})
		}
	}
	add("files", e.Descriptors.Files, 3*many, File)
	add("sockets", e.Descriptors.Sockets, 3*many, Socket)
	// A database connection is a socket, or for SQLite a file, and a healthy pool has many.
	for i, count := range []run.Counted{e.Descriptors.Files, e.Descriptors.Sockets} {
		if count.StillRising {
			add([]string{"files", "sockets"}[i], count, 16*many, Pooled...)
		}
	}
	return piles
}
