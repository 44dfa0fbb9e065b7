package engine

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/query"
)

// This file writes the code that looks a result up, and works it out and stores it if it is not there.
//
// Every store is an atomic.Value, or an array of them. It needs no lock and no initializer, so a hit writes nothing
// that cores would contend for, and it compiles under any Go version. When two goroutines add to a map at once, one
// entry is lost and is worked out again. A store that is full stays as it is, so that a miss costs one look-up.

// These bound a store.
const (
	MostEntries    = 512
	longestKey     = 256  // bytes
	longestPattern = 2048 // bytes
	largestResult  = 4096 // bytes of a text, or elements of a list
	// SmallIntegers is the length of a table by integer, and runeSlots that of a table by rune.
	SmallIntegers, runeSlots = 256, 2048
)

// Key is one input of a computation that is remembered.
type Key struct {
	Name  string // as a parameter and as a field
	Value string // the code that reads it
	Type  types.Type
	// IsPattern is set if it is a text that becomes a regular expression, and so may be long.
	IsPattern bool
	// isVariable is set if the computation reads it from a local variable, which can be given a copy.
	isVariable bool
}

func (k Key) isText() bool { return query.HasInfo(k.Type, types.IsString) }

// memo is a computation, and how its results are stored.
type memo struct {
	*Rewriter
	pos     token.Pos // where the names in the code are resolved
	subject string    // what is remembered, as a comment names it
	keys    []Key
	results []types.Type // without the error
	fails   bool         // it also returns an error, and then nothing is stored
	compute string
	// resultNames, if set, are the variables that take the results.
	resultNames []string
	// nilTests are conditions under which the keys cannot be read.
	nilTests []string
	// copyOf, if set, is a format that copies the one result for a caller that may change it.
	copyOf string
	// missing, if set, is the result that says that nothing was found, where the cache is not to keep that.
	missing string
	// search, if set, has the statements of a function that works the result out from the keys. compute is then its call,
	// and searchDoc is the rest of the sentence that its comment starts with its name.
	search, searchDoc string
	// slot, if set, is the *atomic.Value in which an object keeps its last result.
	slot string
	// clonesResult is set if the result is a text that may be part of a field's.
	clonesResult bool
	// isConcatenation is set if the result only joins the keys and some constants, so that the bounds on the keys bound it too.
	isConcatenation bool

	name  string
	taken []string
	decls strings.Builder
	body  strings.Builder
}

// TableKey returns the index of the integer by which a table can hold the results, or -1 if they need a map.
// The other keys are stored beside each result. They have to be flags, or beside a rune, flags and numbers.
func TableKey(keys []types.Type) int {
	isWide := func(t types.Type) bool { return !query.HasInfo(t, types.IsBoolean|types.IsInteger) }
	if i := slices.IndexFunc(keys, isRune); i >= 0 && !slices.ContainsFunc(keys, isWide) && !slices.ContainsFunc(keys[i+1:], isRune) {
		return i
	}
	notFlag := func(t types.Type) bool { return !query.HasInfo(t, types.IsBoolean) }
	i := slices.IndexFunc(keys, notFlag)
	if i < 0 || !query.HasInfo(keys[i], types.IsInteger) || slices.ContainsFunc(keys[i+1:], notFlag) {
		return -1
	}
	return i
}

// isRune goes by the spelling of the type, since a rune is an int32.
func isRune(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Name() == "rune"
}

func (m *memo) tableKey() int {
	var keyTypes []types.Type
	for _, k := range m.keys {
		keyTypes = append(keyTypes, k.Type)
	}
	return TableKey(keyTypes)
}

var identifier = regexp.MustCompile(`[\pL_][\pL\d_]*`)

// write returns the package-level declarations, whose names start with name, and the statements of the look-up.
func (m *memo) write(name string, inScope []string) (decls, body string) {
	m.name, m.taken = name, slices.Concat(inScope, identifier.FindAllString(m.compute+" "+m.slot, -1))
	for _, t := range m.results {
		m.taken = append(m.taken, identifier.FindAllString(m.typeText(t), -1)...)
	}
	for _, k := range m.keys {
		m.taken = append(m.taken, identifier.FindAllString(k.Value+" "+m.typeText(k.Type), -1)...)
	}
	m.decls.Reset()
	m.body.Reset()
	m.computeIf(m.nilTests...)
	if m.slot != "" || len(m.keys) == 0 || m.tableKey() >= 0 {
		m.writeSlot()
	} else {
		m.writeMap()
	}
	return m.decls.String(), m.body.String()
}

func (m *memo) line(format string, args ...any) { fmt.Fprintf(&m.body, format+"\n", args...) }

func (m *memo) local(choices ...string) string {
	name := FirstFree(choices, func(name string) bool { return slices.Contains(m.taken, name) })
	m.taken = append(m.taken, name)
	return name
}

// hitFlag proposes a name for the variable that says whether the store has the result.
func (m *memo) hitFlag() string {
	if slices.Contains(m.resultNames, "ok") || slices.Contains(m.taken, "ok") {
		return "isKnown"
	}
	return "ok"
}

// computeIf leaves the store alone if any of the conditions holds.
func (m *memo) computeIf(conditions ...string) {
	if len(conditions) > 0 {
		m.line("if %s {\nreturn %s\n}", strings.Join(conditions, " || "), m.compute)
	}
}

func (m *memo) writeMap() {
	keyType, key := m.typeText(m.keys[0].Type), func(values []string) string { return values[0] }
	if len(m.keys) > 1 {
		keyType = m.declareStruct("Key", m.keys)
		key = func(values []string) string { return keyType + "{" + strings.Join(values, ", ") + "}" }
	}
	valueType, fields := m.typeText(m.results[0]), m.resultFields()
	if len(m.results) > 1 {
		valueType = m.declareStruct("Result", fields)
	}
	mapType, cache := fmt.Sprintf("map[%s]%s", keyType, valueType), m.name+"Cache"
	fmt.Fprintf(&m.decls, "// %s holds up to %d results of %s.\n// Its map is replaced and never changed, so readers need no lock.\nvar %s %sValue // %s\n\n",
		cache, MostEntries, m.subject, cache, m.Pkg("sync/atomic", m.pos), mapType)

	known, found, ok := m.local("known", "cached"), m.local("hit", "found"), m.local(m.hitFlag())
	m.line("%s, _ := %s.Load().(%s)", known, cache, mapType)
	m.line("if %s, %s := %s[%s]; %s {", found, ok, known, key(valuesOf(m.keys)), ok)
	m.returns(m.unpack(found, len(m.results) > 1))
	m.line("}")
	m.computeIf(append([]string{fmt.Sprintf("%s(%s) >= %d", m.Builtin("len", m.pos), known, MostEntries)}, m.tooLong(m.keys)...)...)
	stored, results := m.miss(m.keys)
	value := results[0]
	if len(results) > 1 {
		value = valueType + "{" + strings.Join(results, ", ") + "}"
	}
	grown, k, v := m.local("grown", "more"), m.local("k", "key"), m.local("v", "value")
	m.line("%s := %s(%s, %s(%s)+1)", grown, m.Builtin("make", m.pos), mapType, m.Builtin("len", m.pos), known)
	m.line("for %s, %s := range %s {\n%s[%[1]s] = %[2]s\n}", k, v, known, grown)
	m.line("%s[%s] = %s", grown, key(stored), value)
	m.line("%s.Store(%s)", cache, grown)
	m.returns(results)
}

// writeSlot writes the look-up in a place that holds one result, beside the keys that the place does not stand for.
func (m *memo) writeSlot() {
	slot, keys := m.slot, m.keys
	if slot == "" {
		slot, keys = m.declareTable()
	}
	isPlain := len(keys) == 0 && len(m.results) == 1 && !types.IsInterface(m.results[0])
	entryType := m.typeText(m.results[0])
	if !isPlain {
		entryType = m.declareStruct("Entry", slices.Concat(keys, m.resultFields()))
	}
	found, ok := m.local("hit", "found"), m.local(m.hitFlag())
	matches := []string{ok}
	for _, k := range keys {
		matches = append(matches, fmt.Sprintf("%s.%s == %s", found, k.Name, k.Value))
	}
	m.line("%s, %s := %s.Load().(%s)", found, ok, slot, entryType)
	m.line("if %s {", strings.Join(matches, " && "))
	m.returns(m.unpack(found, !isPlain))
	m.line("}")
	// An object's keys can change, so its slot follows them. In a table, keys that take turns would allocate each time.
	if m.slot == "" && len(keys) > 0 {
		m.computeIf(ok)
	}
	stored, results := m.miss(keys)
	if isPlain {
		m.line("%s.Store(%s)", slot, results[0])
	} else {
		m.line("%s.Store(%s{%s})", slot, entryType, strings.Join(slices.Concat(stored, results), ", "))
	}
	m.returns(results)
}

// declareTable returns the code for the key's slot, and the keys that have to be stored in it.
func (m *memo) declareTable() (slot string, stored []Key) {
	cache, atomic := m.name+"Cache", m.Pkg("sync/atomic", m.pos)
	if len(m.keys) == 0 {
		fmt.Fprintf(&m.decls, "// %s holds the result of %s, which never changes.\nvar %[1]s %[3]sValue\n\n", cache, m.subject, atomic)
		return cache, nil
	}
	i := m.tableKey()
	key := m.keys[i]
	if isRune(key.Type) {
		fmt.Fprintf(&m.decls, "// %s holds results of %s. Each slot keeps the first rune that falls in it.\nvar %[1]s [%[3]d]%sValue\n\n",
			cache, m.subject, runeSlots, atomic)
		slot = m.local("slot", "place")
		m.line("%s := &%s[%s&%d]", slot, cache, key.Value, runeSlots-1)
		return slot, m.keys
	}
	fmt.Fprintf(&m.decls, "// %s holds the results of %s for each small %s.\nvar %[1]s [%[4]d]%sValue\n\n", cache, m.subject, key.Name, SmallIntegers, atomic)
	var outside []string
	if !query.HasInfo(key.Type, types.IsUnsigned) {
		outside = append(outside, key.Value+" < 0")
	}
	if !query.IsKind(key.Type, types.Uint8, types.Int8) {
		outside = append(outside, fmt.Sprintf("%s >= %d", key.Value, SmallIntegers))
	}
	m.computeIf(outside...)
	return cache + "[" + key.Value + "]", slices.Delete(slices.Clone(m.keys), i, i+1)
}

// miss writes the computation, and returns the code for the keys and the results that are to be stored.
func (m *memo) miss(keys []Key) (stored, results []string) {
	why := " // so that the cache keeps no larger text alive"
	for _, k := range keys {
		switch {
		case m.slot != "": // the object holds its texts already
			stored = append(stored, k.Value)
		case !k.isText() || k.Type.String() == "reflect.StructTag":
			stored = append(stored, k.Value)
		case k.isVariable:
			m.line("%s = %s%s", k.Value, m.clone(k.Value, k.Type), why)
			stored, why = append(stored, k.Value), ""
		default:
			stored = append(stored, m.clone(k.Value, k.Type))
		}
	}
	for _, field := range m.resultFields() {
		results = append(results, m.local(field.Name, "computed"))
	}
	all, unstored := slices.Clone(results), m.tooLarge(results)
	if m.missing != "" && m.slot == "" {
		unstored = append(unstored, results[0]+" == "+m.missing)
	}
	if m.fails {
		all = append(all, m.local("err", "failure"))
		unstored = append([]string{all[len(all)-1] + " != " + m.Builtin("nil", m.pos)}, unstored...)
	}
	m.line("%s := %s", strings.Join(all, ", "), m.compute)
	if len(unstored) > 0 {
		m.line("if %s {\nreturn %s\n}", strings.Join(unstored, " || "), strings.Join(all, ", "))
	}
	if m.clonesResult {
		m.line("%s = %s", results[0], m.clone(results[0], m.results[0]))
	}
	return stored, results
}

func (m *memo) returns(results []string) {
	results = slices.Clone(results)
	if m.copyOf != "" {
		results[0] = fmt.Sprintf(m.copyOf, results[0])
	}
	if m.fails {
		results = append(results, m.Builtin("nil", m.pos))
	}
	if m.copyOf != "" {
		m.line("return %s // the caller gets a copy of its own", strings.Join(results, ", "))
	} else {
		m.line("return %s", strings.Join(results, ", "))
	}
}

func (m *memo) resultFields() (fields []Key) {
	for i, t := range m.results {
		choices := []string{"result"}
		switch {
		case len(m.results) > 1 && m.resultNames != nil:
			choices = []string{m.resultNames[i], "result"}
		case len(m.results) == 2 && i == 1 && query.HasInfo(t, types.IsBoolean):
			choices = []string{"found", "result"}
		}
		name := FirstFree(choices, func(name string) bool {
			return slices.ContainsFunc(slices.Concat(m.keys, fields), func(k Key) bool { return k.Name == name })
		})
		fields = append(fields, Key{Name: name, Type: t})
	}
	return fields
}

func (m *memo) unpack(found string, isStruct bool) (results []string) {
	if !isStruct {
		return []string{found}
	}
	for _, field := range m.resultFields() {
		results = append(results, found+"."+field.Name)
	}
	return results
}

func (m *memo) declareStruct(suffix string, fields []Key) string {
	fmt.Fprintf(&m.decls, "type %s%s struct {\n", m.name, suffix)
	for _, field := range fields {
		fmt.Fprintf(&m.decls, "%s %s\n", field.Name, m.typeText(field.Type))
	}
	m.decls.WriteString("}\n\n")
	return m.name + suffix
}

func valuesOf(keys []Key) (values []string) {
	for _, k := range keys {
		values = append(values, k.Value)
	}
	return values
}

func (m *memo) tooLong(keys []Key) (conditions []string) {
	for _, k := range keys {
		longest := longestKey
		if k.IsPattern {
			longest = longestPattern
		}
		if k.isText() {
			conditions = append(conditions, fmt.Sprintf("%s(%s) > %d", m.Builtin("len", m.pos), k.Value, longest))
		}
	}
	return conditions
}

// tooLarge returns the condition under which the results are not worth their memory. What is
// worked out from types alone is as small as the program's source, and an object keeps only one result.
func (m *memo) tooLarge(results []string) []string {
	hasKey := func(info types.BasicInfo) bool {
		return slices.ContainsFunc(m.keys, func(k Key) bool { return query.HasInfo(k.Type, info) })
	}
	byType := slices.ContainsFunc(m.keys, func(k Key) bool { return query.IsReflectType(k.Type) })
	if byType || m.slot != "" || m.isConcatenation || !hasKey(types.IsInteger|types.IsString) {
		return nil
	}
	var sizes, missing []string
	for i, t := range m.results {
		more, complete := m.sizesOf(results[i], t)
		if t.String() == "*math/big.Int" {
			more, complete, missing = []string{results[i] + ".BitLen()"}, true, append(missing, results[i]+" == nil")
		}
		if !complete && hasKey(types.IsInteger) {
			m.Fail("a number may decide how large the result is, and whet cannot measure a %s to bound the cache", m.TypeLabel(t))
		}
		sizes = append(sizes, more...)
	}
	if len(sizes) == 0 {
		return nil
	}
	return append(missing, fmt.Sprintf("%s > %d", strings.Join(sizes, "+"), largestResult))
}

// sizesOf returns the code for the lengths of the texts, lists and maps in a value, and whether it has no other memory.
func (m *memo) sizesOf(value string, t types.Type) (sizes []string, complete bool) {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if query.HasInfo(t, types.IsString) {
			sizes = append(sizes, m.Builtin("len", m.pos)+"("+value+")")
		}
		return sizes, true
	case *types.Slice:
		return []string{m.Builtin("cap", m.pos) + "(" + value + ")"}, effects.Immutable(u.Elem())
	case *types.Map:
		return []string{m.Builtin("len", m.pos) + "(" + value + ")"}, effects.Immutable(u.Elem())
	case *types.Struct:
		complete = true
		for field := range u.Fields() {
			if field.Name() == "_" || (!field.Exported() && field.Pkg() != m.Package.Types) {
				complete = complete && effects.Immutable(field.Type())
				continue
			}
			more, ok := m.sizesOf(value+"."+field.Name(), field.Type())
			sizes, complete = append(sizes, more...), complete && ok
		}
		return sizes, complete
	}
	return nil, effects.Immutable(t)
}

// clone returns the code for a copy of a text that shares no memory with it.
func (m *memo) clone(value string, t types.Type) string {
	if query.IsPlain(t, types.String) && m.Allows("go1.18") {
		return m.Pkg("strings", m.pos) + "Clone(" + value + ")"
	}
	return fmt.Sprintf("%s([]%s(%s))", m.typeText(t), m.Builtin("byte", m.pos), value)
}

// typeText spells a type for use at package level.
func (m *memo) typeText(t types.Type) string {
	if isLocalType(t, 0) {
		m.Fail("the type %s cannot be named outside the function", m.TypeLabel(t))
	}
	return types.TypeString(t, func(p *types.Package) string {
		if p == m.Package.Types {
			return ""
		}
		return strings.TrimSuffix(m.qualifier(p.Path(), m.pos), ".")
	})
}

// isLocalType reports whether a type is made from a type parameter, or from one that a function declares.
func isLocalType(t types.Type, depth int) bool {
	anyOf := func(parts ...types.Type) bool {
		return slices.ContainsFunc(parts, func(part types.Type) bool { return isLocalType(part, depth+1) })
	}
	typesOf := func(vars []*types.Var) (list []types.Type) {
		for _, v := range vars {
			list = append(list, v.Type())
		}
		return list
	}
	const deepest = 8
	if depth > deepest {
		return true
	}
	switch t := t.(type) {
	case *types.TypeParam:
		return true
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		obj := t.Obj()
		return (obj.Pkg() != nil && obj.Parent() != obj.Pkg().Scope()) || anyOf(slices.Collect(t.TypeArgs().Types())...)
	case *types.Map:
		return anyOf(t.Key(), t.Elem())
	case interface{ Elem() types.Type }:
		return anyOf(t.Elem())
	case *types.Struct:
		return anyOf(typesOf(slices.Collect(t.Fields()))...)
	case *types.Tuple:
		return anyOf(typesOf(slices.Collect(t.Variables()))...)
	case *types.Signature:
		return anyOf(t.Params(), t.Results())
	}
	return false
}
