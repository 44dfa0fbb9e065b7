package unclosed

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// Site words the resource's skips, of which it must have one, and has the rewrite that releases it.
func (r *Resource) Site() *engine.Site {
	const most = 3
	skips := r.Skips()
	s := &engine.Site{Nodes: []ast.Node{r.Call}, Rewrite: r.rewrite}
	notReleased := r.Name() + " is not " + r.participle()
	switch first := skips[0]; {
	case r.holder == nil:
		s.Message, s.Advice = notReleased+": it is thrown away", "keep it in a variable, and defer its release"
		if r.Kind == Context && r.outlivesCall() {
			s.Advice = "hand it on together with the context, and call it when the work is done"
		} else if r.Kind == Rows || r.Kind == row {
			s.Advice += "; for a statement that returns no rows, use Exec"
		}
	case first.Return == nil && first.State&deferred != 0:
		s.Message = notReleased + " until the function returns, because its release is deferred inside a loop"
		s.Advice = "move the body of the loop into a function, so that the defer runs on each turn"
	case !r.isReleasedBy(r.Body, r.Body.Block) && !r.outlivesCall() && len(r.inHelper) == 0 && r.Kind != Rows:
		s.Message, s.Advice = fmt.Sprintf("%s is never %s: %s leaves it behind", r.Name(), r.participle(), first), r.advice()
	default:
		s.Message, s.Advice = fmt.Sprintf("%s on the path through %s", notReleased, first), r.advice()
	}
	var others []string
	for _, skip := range skips[1:min(len(skips), most+1)] {
		if text := skip.String(); text != skips[0].String() && (skip.Branch == nil || skip.Branch != skips[0].Branch) && !slices.Contains(others, text) {
			others = append(others, text)
		}
	}
	if len(others) > 0 {
		s.Facts = append(s.Facts, "The release is also skipped by "+unit.List(others)+".")
	}
	s.Facts = append(s.Facts, fmt.Sprintf("Each %s that is left open keeps %s.", r.Kind.Noun, r.Kind.Keeps))
	return s
}

func (r *Resource) participle() string {
	switch r.Kind {
	case Context:
		return "called"
	case Tx:
		return "committed or rolled back"
	case ticker:
		return "stopped"
	case row:
		return "scanned"
	}
	return "closed"
}

func (r *Resource) advice() string {
	release := r.release(r.holder.Name(), r.holder.Type())
	switch {
	case release == "":
		return "release it on that path too"
	case r.Skips()[0].Body.Decl != r.Body.Decl:
		return "release it at the top of " + r.Skips()[0].Body.Name() + ", with a defer"
	case r.isInUseAfter(r.Skips()[0].Node()):
		return fmt.Sprintf("call %s on that path too, once nothing uses the %s any more", release, r.Kind.Noun)
	case !r.canDefer():
		return fmt.Sprintf("call %s on that path too", release)
	case r.err == nil:
		return fmt.Sprintf("put `defer %s` on the next line", release)
	}
	if r.assign != nil && r.checked() == nil {
		return fmt.Sprintf("check %s by itself first, and put `defer %s` right after that", r.err.Name(), release)
	}
	return fmt.Sprintf("put `defer %s` right after the check of %s", release, r.err.Name())
}

// release spells the call that releases a variable, or returns "" if that needs an argument.
func (r *Resource) release(name string, t types.Type) string {
	if signature, ok := t.Underlying().(*types.Signature); ok {
		if signature.Params().Len() == 1 { // a cause of nil means context.Canceled
			return name + "(nil)"
		}
		return name + "()"
	}
	if r.Kind.Field != "" && kindOf(t) != nil {
		return name + "." + r.Kind.Field + ".Close()"
	}
	for _, method := range append(slices.Clone(r.Kind.Methods), "Close") {
		if obj, _, _ := types.LookupFieldOrMethod(t, true, nil, method); query.Is[*types.Func](obj) {
			if obj.(*types.Func).Signature().Params().Len() > 0 {
				return ""
			}
			return name + "." + method + "()"
		}
	}
	return ""
}

func (r *Resource) isInLoop() bool { return len(query.LoopsAround(r.Body.CursorOf(r.Call))) > 0 }
