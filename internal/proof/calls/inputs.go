package calls

import (
	"fmt"
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file finds the inputs of a call that a caller can vary without end.

// repeatable is a script whose last step is to be repeated.
type repeatable struct {
	wire.Script
	inputs []input
	// isPartial is set if an argument has content that no input stands for.
	isPartial bool
	took      time.Duration // as a real call, if it was one
}

// input is a text or a number in a call's arguments. In a list or a map it is that of every element.
type input struct {
	name   string
	leaves []int // as in wire.Repeat
	isText bool
	// isSetting is set if its name or its type says that a programmer chooses it, from few values.
	isSetting bool
	// isRare is set if it has a value that no fast path would name, by rareValue.
	isRare bool
}

var (
	settingName = regexp.MustCompile(`(?i)(pattern|layout|format|expr|expression|regexp?|glob|tags?|template|tmpl|schema|selector|locale|lang|language|zone|` +
		`precision|width|degree)$`)
	elementIndex = regexp.MustCompile(`\[[^]]*]`)
)

// repeatable ends a script at one of its steps.
func (s *search) repeatable(script wire.Script, step int) repeatable {
	steps := script.Clone().Steps[:step+1]
	r := repeatable{Script: wire.Script{Steps: withNeeds(steps, func(int) bool { return true })}}
	call := steps[step]
	op := s.plan.Ops[call.Op]
	f := &inputFinder{search: s, repeatable: &r}
	for i, arg := range call.Args {
		f.isFixed, f.isSetting = op.Method && i == 0 || op.Constants[i] != nil, false
		name := fmt.Sprint("argument ", i+1)
		if param := s.parameter(call.Op, i); param != nil && param.Name() != "" {
			name, f.isSetting = param.Name(), isEnumeration(param.Type())
		}
		f.visit(arg, name)
	}
	return r
}

// parameter returns nil for a receiver, and for an op that has no declaration.
func (c *comparison) parameter(op, arg int) *types.Var {
	d := c.Change.Decls[change.Old][c.plan.Ops[op].Key]
	if c.plan.Ops[op].Method {
		arg--
	}
	if d == nil || d.Func == nil || arg < 0 {
		return nil
	}
	return d.Object.(*types.Func).Signature().Params().At(arg)
}

// isEnumeration reports whether a type's package declares constants of it. A duration is none.
func isEnumeration(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil || change.Key(named.Obj()) == "time.Duration" {
		return false
	}
	scope := named.Obj().Pkg().Scope()
	return slices.ContainsFunc(scope.Names(), func(name string) bool {
		constant, ok := scope.Lookup(name).(*types.Const)
		return ok && types.Identical(constant.Type(), t)
	})
}

type inputFinder struct {
	*search
	*repeatable
	visited int // nodes, in the order of Walk
	// These hold for the current argument.
	isFixed, isSetting bool
}

func (f *inputFinder) visit(n *wire.Node, name string) {
	number := f.visited
	f.visited++
	switch {
	case f.isFixed || n.Nil:
	case n.Real != "":
		f.addRealLeaves(n)
		f.isPartial = f.isPartial || len(n.Kids) == 0 && n.Kind != reflect.Interface
	case n.Ref != "":
		f.isPartial = true
	case n.Whole || isWideNumber(n.Kind):
		f.add(name, number, n)
	}
	// The answers of a callback are no input.
	wasFixed := f.isFixed
	f.isFixed = f.isFixed || n.Kind == reflect.Func
	for i, kid := range n.Kids {
		switch {
		case n.Real != "":
			f.visit(kid, name+elementIndex.ReplaceAllString(kid.Name, "[…]"))
		case kid.Name != "":
			f.visit(kid, name+"."+kid.Name)
		case n.Kind == reflect.Map && i%2 == 0:
			f.visit(kid, "the keys of "+name)
		case n.Kind == reflect.Map || n.Kind == reflect.Slice || n.Kind == reflect.Array:
			f.visit(kid, name+"[…]")
		default:
			f.visit(kid, name)
		}
	}
	f.isFixed = wasFixed
}

// isWideNumber is false for the kinds that have too few values to fill memory.
func isWideNumber(kind reflect.Kind) bool {
	wide := []reflect.Kind{reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint, reflect.Uint32, reflect.Uint64, reflect.Float32, reflect.Float64}
	return slices.Contains(wide, kind)
}

// addRealLeaves spells out the public leaves of a real value, so that they can be varied.
func (f *inputFinder) addRealLeaves(n *wire.Node) {
	const most = 16
	for _, call := range f.catalog.Calls {
		for _, leaf := range call.Leaves[n.Real] {
			if !leaf.Private && len(n.Kids) < most && !slices.ContainsFunc(n.Kids, func(kid *wire.Node) bool { return kid.Name == leaf.Name }) {
				n.Kids = append(n.Kids, leaf.Clone())
			}
		}
	}
}

func (f *inputFinder) add(name string, leaf int, n *wire.Node) {
	isText := n.Whole
	i := slices.IndexFunc(f.inputs, func(in input) bool { return in.name == name && in.isText == isText })
	if i < 0 {
		isSetting := f.isSetting || settingName.MatchString(strings.TrimSuffix(name, "[…]"))
		i, f.inputs = len(f.inputs), append(f.inputs, input{name: name, isText: isText, isSetting: isSetting})
	}
	f.inputs[i].leaves = append(f.inputs[i].leaves, leaf)
	f.inputs[i].isRare = f.inputs[i].isRare || rareValue(n) != nil
}
