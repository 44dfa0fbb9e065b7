package effects

import (
	_ "embed"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/tools/go/ssa"
)

// This file reads and applies library.txt, which explains the words that it uses.

//go:embed library.txt
var libraryTable string

// model is one line of the table.
type model struct {
	patterns []string
	matcher  *regexp.Regexp

	fromSource, total, opaque       bool
	copies, aliases, clones, notNil bool
	streams, inspects, wraps        bool
	recovers, sameZone, unwraps     bool
	effects                         Effect
	// arguments has the indexes that are given for each word of the form WORD=N.
	arguments map[string][]int
}

var effectWords = map[string]Effect{
	"panics": Panics, "blocks": Blocks, "idles": Blocks | Idles, "synchronises": Synchronises, "spawns": Spawns,
	"varies": Varies, "callers": SeesCallers, "prints": Prints, "exits": Exits, "outside": Outside,
}

var models = sync.OnceValue(func() (all []*model) {
	for line := range strings.Lines(libraryTable) {
		if patterns, words, ok := strings.Cut(line, ":"); ok && line[0] != '#' {
			all = append(all, parseModel(strings.Fields(patterns), strings.Fields(words)))
		}
	}
	return all
})

func globMatcher(patterns ...string) *regexp.Regexp {
	quoted := regexp.QuoteMeta(strings.Join(patterns, " "))
	return regexp.MustCompile("^(?:" + strings.NewReplacer(`\*`, ".*", " ", "|").Replace(quoted) + ")$")
}

func parseModel(patterns, words []string) *model {
	m := &model{patterns: patterns, matcher: globMatcher(patterns...), arguments: map[string][]int{}}
	flags := map[string]*bool{
		"source": &m.fromSource, "total": &m.total, "opaque": &m.opaque, "pure": new(bool), "streams": &m.streams,
		"copies": &m.copies, "aliases": &m.aliases, "clones": &m.clones, "notnil": &m.notNil, "inspects": &m.inspects, "wraps": &m.wraps,
		"recovers": &m.recovers, "samezone": &m.sameZone, "unwraps": &m.unwraps,
	}
	for _, word := range words {
		name, number, _ := strings.Cut(word, "=")
		index, err := strconv.Atoi(number)
		switch {
		case flags[word] != nil:
			*flags[word] = true
		case effectWords[word] != 0:
			m.effects |= effectWords[word]
		case err == nil && (slices.Contains(strings.Fields("writes changes stores formats hands methods keeps output input parts"), name) ||
			contractNamed(name) >= 0):
			m.arguments[name] = append(m.arguments[name], index)
		default:
			panic("library.txt has the unknown word " + word)
		}
	}
	m.fromSource = m.fromSource || m.total
	return m
}

// tableName spells a function as the table does.
func tableName(fn *types.Func) string {
	if receiver := receiverName(fn); receiver != "" {
		return fn.Pkg().Path() + "." + receiver + "." + fn.Name()
	}
	return fn.Pkg().Path() + "." + fn.Name()
}

func modelNamed(name string) *model {
	if i := slices.IndexFunc(models(), func(m *model) bool { return m.matcher.MatchString(name) }); i >= 0 {
		return models()[i]
	}
	return nil
}

// modelOf returns the table's line for a function of the standard library, or nil.
func (a *analysis) modelOf(fn *ssa.Function) *model {
	m, done := a.models[fn]
	if done {
		return m
	}
	// A wrapper has the object of the method that it wraps, and a body that calls it.
	isWrapper := fn.Blocks != nil && fn.Syntax() == nil && fn.Origin() == nil
	if obj, ok := fn.Object().(*types.Func); ok && !isWrapper {
		if meta := a.packageOf(obj, a.unitOf[fn.Prog]); meta != nil && meta.Standard {
			m = modelNamed(tableName(obj))
		}
	}
	a.models[fn] = m
	return m
}

// isTotal reports whether a library function is exported, and its documentation mentions no panic.
func (a *analysis) isTotal(fn *ssa.Function) bool {
	// Comparing or hashing interfaces panics for some dynamic types.
	if slices.ContainsFunc(fn.TypeArgs(), holdsInterface) {
		return false
	}
	decl, ok := a.withBody(fn).Syntax().(*ast.FuncDecl)
	return ok && decl.Name.IsExported() && !strings.Contains(strings.ToLower(decl.Doc.Text()), "panic")
}

// applyModel does what a line of the table says.
func (f *flow) applyModel(m *model, fn *ssa.Function, args []argument) []refs {
	signature := fn.Signature
	for _, first := range m.arguments["keeps"] {
		for _, arg := range args[first:] {
			f.expose(arg.refs, kept, f.here(token.NoPos))
		}
	}
	if m.opaque && signature.Recv() != nil {
		return f.callUnknown(args[0], fn.Name(), signature, args[1:])
	}
	if m.opaque {
		return f.callUnknown(argument{}, "", signature, args)
	}
	at := f.here(token.NoPos)
	f.does(m.effects&^Panics, token.NoPos)
	if m.effects&Panics != 0 {
		f.does(f.own(Panics), token.NoPos)
	}
	f.needsPointers(args)
	// All that the function allocates, other than its results, is one object that may hold itself.
	inner := refTo(f.allocate(f.current, innerRoot))
	f.store(inner, inner, at)

	// A callback is given parts of the data, and never the receiver or another callback.
	var reachable, data refs
	for i, arg := range args {
		reachable = reachable.add(f.reach(arg.refs))
		if (i > 0 || signature.Recv() == nil) && !is[*types.Signature](parameterType(signature, i).Underlying()) {
			data = data.add(f.reach(arg.refs))
		}
	}
	for i, arg := range args {
		f.applyToArgument(m, i, arg, parameterType(signature, i), data)
	}
	if m.inspects {
		f.inspects(reachable)
	}
	if m.unwraps {
		f.formatUnknown(reachable)
	}
	for c, contract := range contracts {
		for _, i := range m.arguments[contract.method] {
			f.lendUnder(c, args[i])
		}
	}
	for _, i := range m.arguments["writes"] {
		f.writes(f.reach(args[i].refs), reachableCells(parameterType(signature, i), 0)...)
		f.writes(args[i].refs, anyCell)
		f.store(args[i].refs, inner, at)
	}
	for _, i := range m.arguments["changes"] {
		f.writes(args[i].refs, anyCell)
		f.store(args[i].refs, inner, at)
	}
	for _, i := range m.arguments["stores"] {
		for _, other := range slices.Delete(slices.Clone(args), i, i+1) {
			f.store(args[i].refs, other.refs.labelled(anyLabel), at)
		}
	}
	if m.streams {
		f.does(Unknown, token.NoPos)
		f.expose(f.beyond(args[0].refs), invoked, at)
	}
	return f.modelResults(m, signature, args, inner, reachable)
}

// parameterType returns the type of an argument, where a receiver is the first.
func parameterType(signature *types.Signature, index int) types.Type {
	if signature.Recv() == nil {
		return signature.Params().At(index).Type()
	}
	if index == 0 {
		return signature.Recv().Type()
	}
	return signature.Params().At(index - 1).Type()
}

func (f *flow) applyToArgument(m *model, i int, arg argument, t types.Type, data refs) {
	from := func(word string) bool {
		return slices.ContainsFunc(m.arguments[word], func(first int) bool { return i >= first })
	}
	switch callback, isFunction := t.Underlying().(*types.Signature); {
	case slices.Contains(m.arguments["output"], i):
		f.transfer(arg, "Write", "WriteString", "ReadFrom")
	case slices.Contains(m.arguments["input"], i):
		f.transfer(arg, "Read", "WriteTo")
	case from("hands"), slices.Contains(m.arguments["methods"], i) && !f.isLibraryValue(arg):
		f.does(Unknown, token.NoPos)
		f.expose(arg.refs, handed, f.here(token.NoPos))
	case from("formats") && isDynamic(t) && m.recovers:
		f.recovering(func() { f.formatAll(arg, false) })
	case from("formats") && isDynamic(t):
		f.formatAll(arg, slices.Contains(m.arguments["writes"], i))
	case isFunction:
		f.callValue(arg, callback, slices.Repeat([]argument{{refs: data}}, callback.Params().Len()))
	default:
		f.reads(f.reach(arg.refs), reachableCells(t, 0)...)
	}
}

// isLibraryValue reports whether an interface is sure to hold one of the standard library's own types.
func (f *flow) isLibraryValue(arg argument) bool {
	found := f.argumentTargets(arg)
	return found.known && !slices.ContainsFunc(found.list, func(t target) bool {
		named, ok := types.Unalias(t.typ).(*types.Named)
		if !ok || named.Obj().Pkg() == nil {
			return true
		}
		meta := f.analysis.source.Graph.Package(named.Obj().Pkg().Path())
		return meta == nil || !meta.Standard
	})
}

// transfer calls whichever of some methods a stream has, with a buffer that belongs to the library.
func (f *flow) transfer(stream argument, methods ...string) {
	found := f.argumentTargets(stream)
	if !found.known {
		f.does(Unknown, token.NoPos)
		f.expose(stream.refs, invoked, f.here(token.NoPos))
		return
	}
	// Only io.Copy looks for the other methods, and it passes them its other stream.
	if call, ok := f.current.(ssa.CallInstruction); ok && !slices.ContainsFunc(call.Common().Args, isReader) {
		methods = methods[:min(2, len(methods))]
	}
	for _, t := range found.list {
		for _, name := range methods {
			if fn := t.method(nil, name); fn != nil {
				f.callWithOwnArguments(fn, stream)
			}
		}
	}
}

func isReader(v ssa.Value) bool { return v.Type().String() == "io.Reader" }

// callWithOwnArguments calls a method as the library does, with arguments that are none of the program's.
func (f *flow) callWithOwnArguments(method *ssa.Function, receiver argument) {
	args := []argument{{refs: receiver.refs}}
	if boxed, ok := receiver.value.(*ssa.MakeInterface); ok {
		args[0].value = boxed.X
	}
	for range method.Signature.Params().Len() {
		args = append(args, argument{refs: refTo(f.allocate(f.current, innerRoot))})
	}
	f.callFunction(method, args, nil)
}

func (f *flow) modelResults(m *model, signature *types.Signature, args []argument, inner, reachable refs) []refs {
	results := make([]refs, signature.Results().Len())
	for i := range results {
		t := signature.Results().At(i).Type()
		if len(labelsOf(t, anyLabel)) == 0 {
			continue
		}
		if m.sameZone && holdsConstantPointer(t) {
			results[i] = reachable
			continue
		}
		made, held := refTo(f.allocate(f.current, resultRoot(i))), inner
		results[i] = made
		switch parts := m.arguments["parts"]; {
		case m.copies:
		case m.wraps:
			held = held.add(f.errorsAmong(args[len(args)-1]))
		case m.clones:
			held = f.load(args[0].refs, anyLabel)
		case len(parts) > 0:
			results[i], held = made.add(args[parts[0]].refs), held.add(args[parts[0]].refs)
		case i > 0 && t.String() == "error": // it may quote the text that was wrong
			held = nil
			for j, arg := range args {
				if hasInfo(parameterType(signature, j), types.IsString) {
					held = held.add(arg.refs)
				}
			}
		case m.aliases || hasInfo(t, types.IsString) || isAggregate(t):
			results[i] = made.add(reachable)
		default:
			for _, arg := range args {
				held = held.add(arg.refs.labelled(anyLabel))
			}
		}
		f.store(made, held, f.here(token.NoPos))
	}
	return results
}

// errorsAmong returns what those of a call's variadic arguments refer to that may be errors.
func (f *flow) errorsAmong(list argument) (found refs) {
	values, ok := variadicArguments(list.value)
	if !ok {
		return f.load(list.refs, anyLabel)
	}
	for _, v := range values {
		boxed, ok := v.(*ssa.MakeInterface)
		if !ok || isTypeParam(boxed.X.Type()) || types.NewMethodSet(boxed.X.Type()).Lookup(nil, "Error") != nil {
			found = found.add(f.of(v).labelled(anyLabel))
		}
	}
	return found
}
