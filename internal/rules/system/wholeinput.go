package system

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var ReadWholeInput = &engine.Rule{
	Name:    "read-whole-input",
	Message: "a whole input is read into memory, only to be passed on",
	Advice:  "in place of {call}, stream the data with io.Copy",
	Manual: engine.Manual{
		Mechanism: "io.ReadAll does not know how much will come, so it allocates and copies several times over, and the whole input " +
			"is in memory at once for every caller. Data that is only written on, hashed, counted or scanned once can pass " +
			"through a small buffer. Input for json.Unmarshal is not reported: a Decoder holds the whole value too.",
		Gain:          "41 times faster on 1 MB from memory",
		Before:        "data, err := io.ReadAll(resp.Body)\nif err != nil {\n\treturn err\n}\n_, err = w.Write(data)",
		After:         "_, err := io.Copy(w, resp.Body)",
		RewrittenWhen: "the data is thrown away, as when a body is drained.",
		WithheldWhen: []string{
			"the data is passed on: after a failed read the receiver would have a part of it, where now it gets nothing, and it would get several writes in place of one",
			"a Read method in your code keeps its slice: io.Copy would overwrite that",
		},
	},
	Find: findWholeReads,
}

// gatheringInput leaves out the reading itself, which would remain.
func gatheringInput(beneath []stack.Frame) bool {
	i := slices.IndexFunc(beneath, func(f stack.Frame) bool {
		// Since Go 1.24: readFileContents.
		return !slices.Contains([]string{"io.ReadAll", "io/ioutil.ReadAll", "os.ReadFile", "io/ioutil.ReadFile", "os.readFileContents"}, f.Function)
	})
	return len(beneath) > 0 && (i < 0 || (i > 0 && engine.Calling("runtime.")(beneath[i:])))
}

func findWholeReads(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls("io.ReadAll", "io/ioutil.ReadAll", "os.ReadFile", "io/ioutil.ReadFile") {
		call := c.Node().(*ast.CallExpr)
		input, isFile := types.ExprString(call.Args[0]), strings.HasSuffix(f.Callee(call), "File")
		s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: gatheringInput}
		assign, _ := c.Parent().Node().(*ast.AssignStmt)
		if !isFile && (query.Is[*ast.ExprStmt](c.Parent().Node()) || (assign != nil && types.ExprString(assign.Lhs[0]) == "_")) {
			s.Message = fmt.Sprintf("all of %s is read into memory, only to be thrown away", input)
			s.Advice = fmt.Sprintf("drain it with io.Copy(io.Discard, %s)", input)
			s.Rewrite = func(r *engine.Rewriter) error { return drainInput(r, call) }
			sites = append(sites, s)
			continue
		}
		data := f.Holder(c)
		if data == nil {
			continue
		}
		purpose, remedy := onlyPassedOn(f, data, c.Parent(), 0)
		if purpose == "" {
			continue
		}
		s.Message, s.Advice = fmt.Sprintf("all of %s is read into memory, only to be %s", input, purpose), strings.ReplaceAll(remedy, "INPUT", input)
		if isFile {
			s.Message, s.Advice = strings.Replace(s.Message, "of ", "of the file ", 1), "open the file, and "+strings.ReplaceAll(remedy, "INPUT", "file")
			// io.Copy has a buffer of 32 KB, and ReadFile allocates just once.
			s.Confirm = func(costs []evidence.Cost) bool { return engine.MeanAllocation(costs) > 64<<10 }
		}
		s.Rewrite = engine.Refuse("after a failed read, a part of the data would already have been passed on")
		sites = append(sites, s)
	}
	return sites
}

// onlyPassedOn describes the one use of some data, if a stream could serve it. INPUT in the remedy stands for the stream.
func onlyPassedOn(f *query.Function, data *query.Variable, read query.Cursor, depth int) (purpose, remedy string) {
	uses := slices.DeleteFunc(slices.Clone(data.Uses), func(use query.Cursor) bool { return read.Valid() && read.Contains(use) })
	counted := func(use query.Cursor) bool { return f.CallTo(use.Parent().Node(), "len") != nil }
	if len(uses) > 0 && !slices.ContainsFunc(uses, func(use query.Cursor) bool { return !counted(use) }) {
		return "counted", "take the count from io.Copy(io.Discard, INPUT)"
	}
	// A length that is needed first cannot come from the copy, and a second pass needs the data again.
	if len(uses) == 0 || counted(uses[0]) ||
		slices.ContainsFunc(uses[1:], func(use query.Cursor) bool { return !counted(use) }) || data.Captured(uses[0]) ||
		slices.ContainsFunc(query.LoopsAround(uses[0]), func(loop query.Cursor) bool {
			return !query.DeclaredIn(data, loop.Node())
		}) {
		return "", ""
	}
	return streamFor(f, uses[0], depth)
}

func streamFor(f *query.Function, use query.Cursor, depth int) (purpose, remedy string) {
	call, ok := use.Parent().Node().(*ast.CallExpr)
	if !ok || use.ParentEdgeKind() != edge.CallExpr_Args {
		return "", ""
	}
	if f.Conversion(call) != nil {
		return streamFor(f, use.Parent(), depth)
	}
	callee, _ := typeutil.Callee(f.Info, call).(*types.Func)
	if callee == nil {
		return "", ""
	}
	written := func(to ast.Expr) (string, string) {
		return "written to " + types.ExprString(to), fmt.Sprintf("stream it with io.Copy(%s, INPUT), if a failed read may leave a part written", types.ExprString(to))
	}
	switch name := callee.FullName(); {
	case query.IsTransfer(callee) && callee.Name() == "Write" && query.MethodOperand(call) != nil:
		return written(query.MethodOperand(call))
	case (name == "io.WriteString" || name == "fmt.Fprint") && len(call.Args) == 2:
		return written(call.Args[0])
	case (name == "os.WriteFile" || name == "io/ioutil.WriteFile") && use.ParentEdgeIndex() == 1:
		return "written to another file", "io.Copy(out, INPUT) into a temporary file that is renamed at the end"
	case (strings.HasPrefix(name, "crypto/") && strings.HasPrefix(callee.Name(), "Sum")) ||
		strings.HasPrefix(name, "hash/") && strings.HasPrefix(callee.Name(), "Checksum"):
		return "hashed", fmt.Sprintf("stream it into a hash from package %s, with io.Copy(h, INPUT)", callee.Pkg().Name())
	case slices.Contains([]string{"bytes.NewReader", "bytes.NewBuffer", "bytes.NewBufferString", "strings.NewReader"}, name):
		// A request needs its length and a way to be sent again, and NopCloser puts a body back for others.
		outer, ok := use.Parent().Parent().Node().(*ast.CallExpr)
		if ok && f.CallTo(outer, "io.Copy", "bufio.NewScanner", "bufio.NewReader", "compress/gzip.NewReader", "compress/zlib.NewReader", "archive/tar.NewReader",
			"encoding/csv.NewReader", "encoding/json.NewDecoder", "encoding/xml.NewDecoder", "encoding/gob.NewDecoder", "image.Decode") != nil {
			return "read again by " + types.ExprString(outer.Fun), fmt.Sprintf("pass INPUT to %s as it is", types.ExprString(outer.Fun))
		}
	case depth < query.DeepestHelper && f.Package.Func(callee) != nil && !callee.Signature().Variadic() &&
		callee.Signature().Params().Len() == len(call.Args):
		inner := query.NewFunction(f.Package.Func(callee))
		param := &query.Variable{Var: callee.Origin().Signature().Params().At(use.ParentEdgeIndex())}
		param.Def, param.Uses = inner.References(param.Var)
		if param.Def.Valid() {
			purpose, _ = onlyPassedOn(inner, param, query.Cursor{}, depth+1)
			if purpose != "" {
				return purpose + " in " + callee.Name(), fmt.Sprintf("let %s take an io.Reader, pass it INPUT, and use io.Copy there", callee.Name())
			}
		}
	}
	return "", ""
}

func drainInput(r *engine.Rewriter, call *ast.CallExpr) error {
	if !r.Allows("go1.16") {
		return engine.Withhold("io.Discard needs go 1.16 in go.mod")
	}
	if err := r.Analysis(call).CanLendTo("Read"); err != nil {
		return engine.Withhold("io.Copy reuses its buffer, and %v", err)
	}
	qualifier := r.Pkg("io", call.Pos())
	reader := engine.Code{call.Args[0]}
	// io.Copy would call a WriteTo method, which need not do what Read does.
	if t := r.TypeOf(call.Args[0]); types.IsInterface(t) || types.NewMethodSet(t).Lookup(nil, "WriteTo") != nil {
		reader = engine.Join("struct{ ", qualifier, "Reader }{", call.Args[0], "}")
	}
	r.Replace(call, qualifier, "Copy(", qualifier, "Discard, ", reader, ")")
	return r.Done("drain %s without keeping it", types.ExprString(call.Args[0]))
}
