package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var RegexpForSimpleParse = &engine.Rule{
	Name:    "regexp-for-simple-parse",
	Message: "a regular expression does a job that the strings package can do",
	Advice:  "match the text with strings functions or a short loop",
	Manual: engine.Manual{
		Mechanism: "Package regexp interprets its pattern, one instruction for each character, takes its state from a pool, and allocates " +
			"what it captures. Fixed text, one class of characters, or a few fields between fixed separators need none of that: " +
			"strings searches with vector instructions, and returns slices of its input.",
		Gain:          "47 times faster on a file name and two endings",
		Before:        "if imagePattern.MatchString(name) { // `\\.(png|jpg)$`\n\tshow(name)\n}",
		After:         "if strings.HasSuffix(name, \".png\") || strings.HasSuffix(name, \".jpg\") {\n\tshow(name)\n}",
		RewrittenWhen: "a private variable's constant pattern is a few fixed texts or one class of characters that a string is tested for, or one fixed text that is replaced or split at.",
		WithheldWhen: []string{
			"the pattern has fields or ignores case: the parser is yours to write, and the advice lists the steps",
			"the variable is exported, so another package could set it",
			"the replacement can refer to the match",
		},
	},
	Find: findSimplePatterns,
}

// patternOf returns the constant pattern that e, a package-level variable, was compiled from and keeps.
func patternOf(f *query.Function, e ast.Expr) (pattern string, v *types.Var) {
	id, _ := ast.Unparen(e).(*ast.Ident)
	v, _ = f.Info.Uses[id].(*types.Var)
	if v == nil || v.Parent() != f.Package.Types.Scope() {
		return "", nil
	}
	i := slices.IndexFunc(f.Info.InitOrder, func(init *types.Initializer) bool { return len(init.Lhs) == 1 && init.Lhs[0] == v })
	if i < 0 || f.CallTo(f.Info.InitOrder[i].Rhs, "regexp.MustCompile") == nil {
		return "", nil
	}
	pattern, ok := f.ConstString(f.CallTo(f.Info.InitOrder[i].Rhs, "regexp.MustCompile").Args[0])
	if !ok {
		return "", nil
	}
	return pattern, v
}

// onlyMatchedWith reports whether the package does nothing with a Regexp variable but call methods that leave it as it is.
func onlyMatchedWith(f *query.Function, v *types.Var) bool {
	return !slices.ContainsFunc(f.PackageUses(v), func(use query.Cursor) bool {
		if use.ParentEdgeKind() != edge.SelectorExpr_X || use.Parent().ParentEdgeKind() != edge.CallExpr_Fun {
			return true
		}
		user := f.FunctionAround(use)
		return user == nil || user.ValueOf(use.Node().(ast.Expr)).UnchangedBy(user.CodeOf(use.Parent().Parent().Node())) != nil
	})
}

// flatPattern is a pattern with no choice to go back on but what is optional: a row of steps.
type flatPattern struct {
	atStart, atEnd bool
	steps          []*syntax.Regexp
}

// mostSteps is the longest pattern that is still short to write out as code.
const mostSteps = 9

func flatten(pattern string) (p flatPattern, ok bool) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return p, false
	}
	var add func(*syntax.Regexp)
	add = func(re *syntax.Regexp) {
		if re.Op != syntax.OpConcat && re.Op != syntax.OpCapture {
			p.steps = append(p.steps, re)
			return
		}
		for _, sub := range re.Sub {
			add(sub)
		}
	}
	add(parsed)
	if p.steps[0].Op == syntax.OpBeginText {
		p.atStart, p.steps = true, p.steps[1:]
	}
	if n := len(p.steps); n > 0 && p.steps[n-1].Op == syntax.OpEndText {
		p.atEnd, p.steps = true, p.steps[:n-1]
	}
	count, open := 0, 0
	for _, step := range p.steps {
		count += stepCount(step)
		if len(step.Sub) == 1 && (step.Sub[0].Op == syntax.OpAnyCharNotNL || step.Sub[0].Op == syntax.OpAnyChar) {
			open++
		}
	}
	// A search has to find its start: at fixed text, or at any character of its one class.
	findable := p.atStart || count <= 2 || len(p.texts()) > 0 ||
		(len(p.steps) > 0 && p.steps[0].Op == syntax.OpLiteral && count <= 5)
	return p, count > 0 && count <= mostSteps && open <= 2 && findable
}

func isOneCharacter(re *syntax.Regexp) bool {
	return re.Op == syntax.OpCharClass || re.Op == syntax.OpAnyChar || re.Op == syntax.OpAnyCharNotNL ||
		(re.Op == syntax.OpLiteral && len(re.Rune) == 1)
}

// stepCount returns how many fixed texts and runs of one class re is, or too many if it is more than that.
func stepCount(re *syntax.Regexp) (n int) {
	switch {
	case re.Op == syntax.OpLiteral || isOneCharacter(re) || len(fixedTexts(re)) > 0:
		return 1
	case re.Op == syntax.OpStar || re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat:
		if isOneCharacter(re.Sub[0]) {
			return 1
		}
	case re.Op == syntax.OpQuest || re.Op == syntax.OpCapture || re.Op == syntax.OpConcat:
		for _, sub := range re.Sub {
			n += stepCount(sub)
		}
		return n
	}
	return mostSteps + 1
}

// mostTexts is the most alternatives that are tested one by one.
const mostTexts = 4

// fixedTexts returns all that re matches, if that is a few texts. U+FFFD is not fixed: it matches any invalid byte.
func fixedTexts(re *syntax.Regexp) (texts []string) {
	switch re.Op {
	case syntax.OpEmptyMatch:
		return []string{""}
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			texts = []string{string(re.Rune)}
		}
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			for r := re.Rune[i]; r <= re.Rune[i+1] && len(texts) <= mostTexts; r++ {
				texts = append(texts, string(r))
			}
		}
	case syntax.OpCapture:
		return fixedTexts(re.Sub[0])
	case syntax.OpQuest:
		texts = fixedTexts(re.Sub[0])
		if texts != nil {
			texts = append(texts, "")
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			if fixedTexts(sub) == nil {
				return nil
			}
			texts = append(texts, fixedTexts(sub)...)
		}
	case syntax.OpConcat:
		texts = []string{""}
		for _, sub := range re.Sub {
			var longer []string
			for _, head := range texts[:min(len(texts), mostTexts+1)] {
				for _, tail := range fixedTexts(sub) {
					longer = append(longer, head+tail)
				}
			}
			texts = longer
		}
	}
	if len(texts) > mostTexts || strings.ContainsRune(strings.Join(texts, ""), utf8.RuneError) {
		return nil
	}
	return texts
}

func (p flatPattern) texts() []string {
	return fixedTexts(&syntax.Regexp{Op: syntax.OpConcat, Sub: p.steps})
}

// recipe says how to do by hand what a method does with the pattern.
func (p flatPattern) recipe(method string) string {
	switch {
	case len(p.steps) == 1 && strings.HasPrefix(method, "Replace") && len(p.texts()) == 0 && !p.atStart && !p.atEnd:
		return "go through the text once, with strings.Map or a Builder, and return it as it is if nothing matches"
	case len(p.steps) == 1 && method == "Split" && len(p.texts()) == 0:
		return "split with strings.FieldsFunc, which differs in dropping empty fields"
	case len(p.steps) == 1 && p.atStart != p.atEnd && strings.HasPrefix(method, "Replace"):
		return "trim the text with the Trim functions of strings"
	}
	var steps []string
	for _, step := range p.steps {
		switch texts := fixedTexts(step); {
		case step.Op == syntax.OpLiteral && texts == nil:
			steps = append(steps, strconv.Quote(strings.ToLower(string(step.Rune)))+" in any case")
		case len(texts) == 1:
			steps = append(steps, strconv.Quote(texts[0]))
		case len(step.String()) > 30:
			steps = append(steps, "a field")
		default:
			steps = append(steps, step.String())
		}
	}
	return "use strings.Cut, CutPrefix or Index for fixed text and a loop for the rest, to read " + strings.Join(steps, ", then ")
}

func findSimplePatterns(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		method, ok := strings.CutPrefix(f.Callee(call), "(*regexp.Regexp).")
		if !ok || len(call.Args) == 0 || strings.Contains(method, "Reader") || query.MethodOperand(call) == nil {
			continue
		}
		pattern, v := patternOf(f, query.MethodOperand(call))
		if v == nil {
			continue
		}
		// A callback's own work would be counted as the engine's.
		if p, ok := flatten(pattern); ok && !strings.HasSuffix(method, "Func") {
			sites = append(sites, &engine.Site{
				Nodes: []ast.Node{call}, Mechanism: engine.Calling("regexp.(*Regexp)." + method),
				Message: fmt.Sprintf("%s runs the regexp engine for a pattern that strings can match: `%s`", v.Name(), pattern),
				Advice:  p.recipe(method),
				Confirm: func([]evidence.Cost) bool { return onlyMatchedWith(f, v) },
				Rewrite: func(r *engine.Rewriter) error { return matchByHand(r, c, method, p, v) },
			})
		}
	}
	return sites
}

func matchByHand(r *engine.Rewriter, c query.Cursor, method string, p flatPattern, v *types.Var) error {
	call, texts := c.Node().(*ast.CallExpr), p.texts()
	oneText := len(texts) == 1 && texts[0] != "" && !p.atStart && !p.atEnd
	switch {
	case v.Exported() || setInOtherFiles(r, v):
		return engine.Withhold("%s could be set to another pattern by code that is not in this build", v.Name())
	case !onlyMatchedWith(r.Function, v):
		return engine.Withhold("%s is changed or passed on, so it could come to hold another pattern", v.Name())
	case query.Is[*types.Tuple](r.TypeOf(call.Args[0])):
		return engine.Withhold("its arguments come from one call")
	case method == "MatchString":
		if err := testByHand(r, c, p); err != nil {
			return err
		}
	case oneText && r.Allows("go1.12") && (method == "ReplaceAllString" || method == "ReplaceAllLiteralString"):
		if with, ok := r.ConstString(call.Args[1]); method == "ReplaceAllString" && (!ok || strings.Contains(with, "$")) {
			return engine.Withhold("the replacement can refer to the match with $")
		}
		// With no match, ReplaceAll returns the text itself.
		r.ReplaceCopy(call, r.Pkg("strings", call.Pos())+"ReplaceAll(", call.Args[0], ", "+strconv.Quote(texts[0])+", ", call.Args[1], ")")
	case oneText && method == "Split" && types.ExprString(call.Args[1]) == "-1":
		r.Replace(call, r.Pkg("strings", call.Pos())+"Split(", call.Args[0], ", "+strconv.Quote(texts[0])+")")
	default:
		return engine.Withhold("it takes a small parser, which whet leaves to you")
	}
	r.Warn("%s may now be unused", v.Name())
	return r.Done("do the work of %s with strings", v.Name())
}

// setInOtherFiles looks for an assignment to v's name in tests, and in files for other systems.
func setInOtherFiles(r *engine.Rewriter, v *types.Var) bool {
	for _, file := range r.Package.Program.Siblings(r.Package.Dir) {
		if query.Has(file.Syntax, func(n ast.Node) bool {
			assign, ok := n.(*ast.AssignStmt)
			return ok && assign.Tok == token.ASSIGN && slices.ContainsFunc(assign.Lhs, func(e ast.Expr) bool { return types.ExprString(e) == v.Name() })
		}) {
			return true
		}
	}
	return false
}

func testByHand(r *engine.Rewriter, c query.Cursor, p flatPattern) error {
	call := c.Node().(*ast.CallExpr)
	s, at, texts := r.Text(call.Args[0]), call.Pos(), p.texts()
	var yes, no []string
	add := func(holds, fails string) { yes, no = append(yes, holds), append(no, fails) }
	joiners := [2]string{" || ", " && "}
	if texts != nil {
		for _, text := range texts {
			text = strconv.Quote(text)
			if p.atStart && p.atEnd {
				r.TakeOutOfCall(c, call.Args[0])
				add(s+" == "+text, s+" != "+text)
				continue
			}
			name := "Contains"
			if p.atStart {
				name = "HasPrefix"
			} else if p.atEnd {
				name = "HasSuffix"
			}
			test := fmt.Sprintf("%s%s(%s, %s)", r.Pkg("strings", at), name, s, text)
			add(test, "!"+test)
		}
	} else {
		class, op := p.steps[0], p.steps[0].Op
		if op == syntax.OpPlus || op == syntax.OpStar {
			class = class.Sub[0]
		}
		if len(p.steps) > 1 || class.Op != syntax.OpCharClass || len(class.Rune) == 0 || len(class.Rune) > 16 {
			return engine.Withhold("it takes a small parser, which whet leaves to you")
		}
		search := func(member bool) string {
			return fmt.Sprintf("%sIndexFunc(%s, func(r %s) %s { return %s })", r.Pkg("strings", at), s, r.Builtin("rune", at), r.Builtin("bool", at), classTest(class.Rune, member))
		}
		switch {
		case !p.atStart && !p.atEnd && op != syntax.OpStar:
			add(search(true)+" >= 0", search(true)+" < 0")
		case p.atStart && p.atEnd && op != syntax.OpCharClass:
			joiners = [2]string{" && ", " || "}
			if op == syntax.OpPlus {
				add(s+` != ""`, s+` == ""`)
			}
			add(search(false)+" < 0", search(false)+" >= 0")
		default:
			return engine.Withhold("it takes a small parser, which whet leaves to you")
		}
	}
	if len(yes) > 1 && !r.IsNamePath(call.Args[0]) {
		return engine.Withhold("the text would be computed twice: put it in a variable first")
	}
	r.ReplaceTest(c, strings.Join(yes, joiners[0]), strings.Join(no, joiners[1]))
	return nil
}

// classTest is the condition that r lies within the ranges, or outside them.
func classTest(ranges []rune, member bool) string {
	if ranges[0] == 0 && ranges[len(ranges)-1] == unicode.MaxRune && len(ranges) > 2 { // a negated class reads better as what it leaves out
		gaps := slices.Clone(ranges[1 : len(ranges)-1])
		for i := 0; i < len(gaps); i += 2 {
			gaps[i], gaps[i+1] = gaps[i]+1, gaps[i+1]-1
		}
		ranges, member = gaps, !member
	}
	quote := func(r rune) string {
		if !utf8.ValidRune(r) {
			return fmt.Sprintf("%#x", r)
		}
		return strconv.QuoteRune(r)
	}
	var tests []string
	for i := 0; i < len(ranges); i += 2 {
		if ranges[i] == ranges[i+1] {
			tests = append(tests, "r == "+quote(ranges[i]))
		} else {
			tests = append(tests, quote(ranges[i])+" <= r && r <= "+quote(ranges[i+1]))
		}
	}
	if member {
		return strings.Join(tests, " || ")
	}
	return "!(" + strings.Join(tests, " || ") + ")"
}
