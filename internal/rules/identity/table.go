package identity

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"unicode/utf8"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// The rules that report identities.
const (
	Inspection = "transform-to-inspect"
	Conversion = "needless-conversion"
	Copy       = "needless-copy"
	Escape     = "avoidable-escape"
)

// table has the identities. Where several fit one expression, the first is taken.
var table = slices.Concat(inspections, conversions, bufferIdentities("*bytes.Buffer"), bufferIdentities("*strings.Builder"), joinedLiterals(), fixedWidthWrites(), onTheStack)

var inspections = []*Identity{
	{
		Rule: Inspection, Fault: "{s} is split into a new list only to count the pieces", Fix: "count the separators in {s}",
		Params: "s, sep string", Before: "len(strings.Split(s, sep))", After: "strings.Count(s, sep) + 1", Constants: Constants{"sep": isNotEmpty},
	}, {
		Rule: Inspection, Fault: "{s} is split into a new list only to join pieces of it again", Fix: "replace the separator in {s}",
		Params: "s, sep, other string", Before: "strings.Join(strings.Split(s, sep), other)", After: "strings.ReplaceAll(s, sep, other)",
		Constants: Constants{"sep": isNotEmpty}, Since: "go1.12",
	}, {
		Rule: Inspection, Fault: "{s} is split into a new list only to learn whether it is blank", Fix: "trim {s} to see whether it is blank",
		Params: "s string", Before: "len(strings.Fields(s)) == 0", After: `strings.TrimSpace(s) == ""`,
	}, {
		Rule: Inspection, Fault: "all of {s} is searched only to test its start", Fix: "test the start of {s} with HasPrefix",
		Params: "s, prefix string", Before: "strings.Index(s, prefix) == 0", After: "strings.HasPrefix(s, prefix)",
	}, {
		Rule: Inspection, Fault: "all of {s} is searched only to test its start", Fix: "test the start of {s} with HasPrefix",
		Params: "s, prefix string", Before: "strings.Index(s, prefix) != 0", After: "!strings.HasPrefix(s, prefix)",
	}, {
		Rule: Inspection, Fault: "every {part} in {s} is counted only to learn whether there is one", Fix: "stop at the first {part} in {s}",
		Params: "s, part string", Before: "strings.Count(s, part) > 0", After: "strings.Contains(s, part)",
	}, {
		Rule: Inspection, Fault: "every {part} in {s} is counted only to learn whether there is one", Fix: "stop at the first {part} in {s}",
		Params: "s, part string", Before: "strings.Count(s, part) == 0", After: "!strings.Contains(s, part)",
	}, {
		Rule: Inspection, Fault: "the characters of {s} are counted only to learn whether it has any", Fix: "compare {s} with the empty string",
		Params: "s string", Before: "utf8.RuneCountInString(s) == 0", After: `s == ""`,
	}, {
		Rule: Inspection, Fault: "the characters of {s} are counted only to learn whether it has any", Fix: "compare {s} with the empty string",
		Params: "s string", Before: "len([]rune(s)) == 0", After: `s == ""`,
	},
}

const (
	numberIsCopied  = "a number is formatted as a string only to be copied into a []byte"
	numberInPlace   = "format numbers straight into {dst}"
	runeIsConverted = "{r} is made into a string only to be looked for"
)

var conversions = []*Identity{
	{
		Rule: Conversion, Fault: numberIsCopied, Fix: numberInPlace,
		Params: "dst []byte, n int", Before: "append(dst, strconv.Itoa(n)...)", After: "strconv.AppendInt(dst, int64(n), 10)",
	}, {
		Rule: Conversion, Fault: numberIsCopied, Fix: numberInPlace,
		Params: "dst []byte, n int", Before: "append(dst, []byte(strconv.Itoa(n))...)", After: "strconv.AppendInt(dst, int64(n), 10)",
	}, {
		Rule: Conversion, Fault: numberIsCopied, Fix: numberInPlace,
		Params: "dst []byte, n int64, base int", Before: "append(dst, strconv.FormatInt(n, base)...)", After: "strconv.AppendInt(dst, n, base)",
	}, {
		Rule: Conversion, Fault: numberIsCopied, Fix: numberInPlace,
		Params: "dst []byte, n int64, base int", Before: "append(dst, []byte(strconv.FormatInt(n, base))...)", After: "strconv.AppendInt(dst, n, base)",
	}, {
		Rule: Conversion, Fault: numberIsCopied, Fix: numberInPlace,
		Params: "dst []byte, n uint64, base int", Before: "append(dst, strconv.FormatUint(n, base)...)", After: "strconv.AppendUint(dst, n, base)",
	}, {
		Rule: Conversion, Fault: numberIsCopied, Fix: numberInPlace,
		Params: "dst []byte, n uint64, base int", Before: "append(dst, []byte(strconv.FormatUint(n, base))...)", After: "strconv.AppendUint(dst, n, base)",
	}, {
		Rule: Conversion, Fault: "{s} is copied to a []byte only to be appended", Fix: "append {s} as it is",
		Params: "dst []byte, s string", Before: "append(dst, []byte(s)...)", After: "append(dst, s...)",
	}, {
		Rule: Conversion, Fault: "{b} is copied to a string only to be appended", Fix: "append {b} as it is",
		Params: "dst, b []byte", Before: "append(dst, string(b)...)", After: "append(dst, b...)",
	}, {
		Rule: Conversion, Fault: "{r} is made into a string only to be appended", Fix: "encode {r} straight into {dst}",
		Params: "dst []byte, r rune", Before: "append(dst, string(r)...)", After: "utf8.AppendRune(dst, r)", Since: "go1.18",
	}, {
		Rule: Conversion, Fault: "{s} is copied to a []byte only to be copied again", Fix: "copy {s} as it is",
		Params: "dst []byte, s string", Before: "copy(dst, []byte(s))", After: "copy(dst, s)",
	}, {
		Rule: Conversion, Fault: "{s} and {t} are copied only to be compared", Fix: "compare {s} and {t} as they are",
		Params: "s, t string", Before: "bytes.Equal([]byte(s), []byte(t))", After: "s == t",
	}, {
		Rule: Conversion, Fault: runeIsConverted, Fix: "look for {r} as a rune",
		Params: "set string, r rune", Before: "strings.Contains(set, string(r))", After: "strings.ContainsRune(set, r)", Constants: Constants{"set": isValidText},
	}, {
		Rule: Conversion, Fault: runeIsConverted, Fix: "look for {r} as a rune",
		Params: "set string, r rune", Before: "strings.Index(set, string(r))", After: "strings.IndexRune(set, r)", Constants: Constants{"set": isValidText},
	}, {
		Rule: Conversion, Fault: runeIsConverted, Fix: "look for {r} as a rune",
		Params: "r rune, set string", Before: "strings.ContainsAny(string(r), set)", After: "strings.ContainsRune(set, r)", Constants: Constants{"set": isValidText},
	}, {
		Rule: Conversion, Fault: "{c} is made into a string only to be looked for", Fix: "look for {c} as a byte",
		Params: "set string, c byte", Before: "strings.Contains(set, string(c))", After: "strings.IndexByte(set, c) >= 0", Constants: Constants{"set": isASCII},
	}, {
		Rule: Conversion, Fault: "{s} is copied to a []byte for ReplaceAll, and the result is copied back", Fix: "replace in {s} as a string",
		Params: "re *regexp.Regexp, s, with string", Before: "string(re.ReplaceAll([]byte(s), []byte(with)))", After: "re.ReplaceAllString(s, with)",
	}, {
		Rule: Conversion, Fault: "{buf} is copied to a string only for its length", Fix: "ask {buf} for its length",
		Params: "buf *bytes.Buffer", Before: "len(buf.String())", After: "buf.Len()", Where: bufIsNoPointer,
	}, {
		Rule: Conversion, Fault: "{buf} is copied to a string only to learn whether it is empty", Fix: "ask {buf} for its length",
		Params: "buf *bytes.Buffer", Before: `buf.String() == ""`, After: "buf.Len() == 0", Where: bufIsNoPointer,
	}, {
		Rule: Conversion, Fault: "{buf} is copied to a string only to learn whether it is empty", Fix: "ask {buf} for its length",
		Params: "buf *bytes.Buffer", Before: `buf.String() != ""`, After: "buf.Len() > 0", Where: bufIsNoPointer,
	}, {
		Rule: Conversion, Fault: "{buf} is copied to a string, and that to a []byte", Fix: "copy the bytes of {buf} once",
		Params: "buf *bytes.Buffer", Before: "[]byte(buf.String())", After: "append([]byte{}, buf.Bytes()...)", Where: bufIsNoPointer,
	},
}

func bufferIdentities(buffer string) []*Identity {
	return []*Identity{
		{
			Rule: Conversion, Fault: "{r} is made into a string only to be written", Fix: "write {r} as a rune",
			Params: "buf " + buffer + ", r rune", Before: "buf.WriteString(string(r))", After: "buf.WriteRune(r)",
		}, {
			Rule: Conversion, Fault: "{c} is made into a string only to be written", Fix: "write {c} as a rune",
			Params: "buf " + buffer + ", c byte", Before: "buf.WriteString(string(c))", After: "buf.WriteRune(rune(c))",
		}, {
			Rule: Copy, Fault: "strings.Join joins {list} only to copy the result into {buf}", Fix: "write the parts of {list} to {buf} one after another",
			Params: "buf " + buffer + ", list []string, sep string", Before: "buf.WriteString(strings.Join(list, sep))", IsStatement: true,
			After: "for i, part := range list {\nif i > 0 {\nbuf.WriteString(sep)\n}\nbuf.WriteString(part)\n}",
		}, {
			Rule: Copy, Fault: "strings.Repeat repeats {s} only to copy the result into {buf}", Fix: "write {s} to {buf} in a loop",
			Params: "buf " + buffer + ", s string, n int", Before: "buf.WriteString(strings.Repeat(s, n))", IsStatement: true,
			After: "for i := 0; i < n; i++ {\nbuf.WriteString(s)\n}", Where: isLength("n"), Given: "n >= 0 && n < 1000",
		},
	}
}

// joinedLiterals has strings.Join of two to five strings that are listed in the call.
func joinedLiterals() (identities []*Identity) {
	for n := 2; n <= 5; n++ {
		names := strings.Split("abcde"[:n], "")
		list := strings.Join(names, ", ")
		identities = append(identities, &Identity{
			Rule: Copy, Fault: "a list of strings is made only to be joined", Fix: "concatenate the strings without a list",
			Params: list + ", sep string", Before: "strings.Join([]string{" + list + "}, sep)", After: strings.Join(names, " + sep + "),
			Constants: Constants{"sep": isNotEmpty},
		})
	}
	return identities
}

// fixedWidthWrites has binary.Write of one number, which boxes it and allocates its bytes.
func fixedWidthWrites() (identities []*Identity) {
	for _, order := range []string{"binary.BigEndian", "binary.LittleEndian"} {
		for _, bits := range []int{16, 32, 64} {
			identities = append(identities, &Identity{
				Rule: Conversion, Fault: "{n} is put in an interface, and its bytes on the heap, only to be written", Fix: "encode {n} straight into {buf}",
				Params: fmt.Sprintf("buf *bytes.Buffer, n uint%d", bits), Before: "binary.Write(buf, " + order + ", n)", IsStatement: true,
				After: fmt.Sprintf("buf.Write(%s.AppendUint%d(make([]byte, 0, %d), n))", order, bits, bits/8), Since: "go1.19",
			})
		}
	}
	return identities
}

const (
	listIsOnHeap = "{s} is split into a list on the heap, which is dropped before the call ends"
	listOnStack  = "split {s} into a list on the stack"
)

// onTheStack has the standard functions that allocate a slice, for one that stays in the call.
var onTheStack = []*Identity{
	{
		Rule: Escape, Fault: listIsOnHeap, Fix: listOnStack, Where: staysInCall,
		Params: "s, sep string", Before: "strings.Split(s, sep)", After: "splitIntoRoom(make([]string, ROOM), s, sep)",
		Helper: engine.Helper{Name: "splitIntoRoom", Code: `// splitIntoRoom is strings.Split, and uses room if the pieces fit. That lets a caller keep them on its stack.
func splitIntoRoom(room []string, s, sep string) []string {
	n := strings.Count(s, sep) + 1
	if n > len(room) || sep == "" {
		return strings.Split(s, sep)
	}
	for i := 0; i < n-1; i++ {
		end := strings.Index(s, sep)
		room[i], s = s[:end], s[end+len(sep):]
	}
	room[n-1] = s
	return room[:n:n]
}`},
	}, {
		Rule: Escape, Fault: listIsOnHeap, Fix: listOnStack, Where: usesNoSpareRoom,
		Params: "s, sep string", Before: "strings.SplitN(s, sep, 2)", After: "splitInTwo(new([2]string), s, sep)", Constants: Constants{"sep": isNotEmpty},
		Helper: engine.Helper{Name: "splitInTwo", Code: `// splitInTwo is strings.SplitN(s, sep, 2) into room, which a caller can keep on its stack. sep must not be empty.
func splitInTwo(room *[2]string, s, sep string) []string {
	end := strings.Index(s, sep)
	if end < 0 {
		room[0] = s
		return room[:1]
	}
	room[0], room[1] = s[:end], s[end+len(sep):]
	return room[:]
}`},
	}, {
		Rule: Escape, Fault: listIsOnHeap, Fix: listOnStack, Where: staysInCall,
		Params: "s string", Before: "strings.Fields(s)", After: "fieldsIntoRoom(make([]string, 0, ROOM), s)",
		Helper: engine.Helper{Name: "fieldsIntoRoom", Code: `// fieldsIntoRoom is strings.Fields, and appends to room. That lets a caller keep the fields on its stack.
func fieldsIntoRoom(room []string, s string) []string {
	start := -1
	for i, r := range s {
		if isSpace := unicode.IsSpace(r); isSpace && start >= 0 {
			room, start = append(room, s[start:i]), -1
		} else if !isSpace && start < 0 {
			start = i
		}
	}
	if start >= 0 {
		room = append(room, s[start:])
	}
	return room[:len(room):len(room)]
}`},
	}, {
		Rule: Escape, Fault: "{s} is decoded into a []rune on the heap, which is dropped before the call ends", Fix: "decode {s} on the stack", Where: hidesItsRoom,
		Params: "s string", Before: "[]rune(s)", After: "appendRunesOf(make([]rune, 0, ROOM), s)",
		Helper: engine.Helper{Name: "appendRunesOf", Code: `// appendRunesOf is []rune(s), and appends to room. That lets a caller keep the runes on its stack.
func appendRunesOf(room []rune, s string) []rune {
	for _, r := range s {
		room = append(room, r)
	}
	return room
}`},
	}, {
		Rule: Escape, Fault: "{s} is copied to a []byte on the heap, which is dropped before the call ends", Fix: "copy {s} to the stack", Where: hidesItsRoom,
		Params: "s string", Before: "[]byte(s)", After: "append(make([]byte, 0, ROOM), s...)",
	},
}

func isNotEmpty(s string) bool { return s != "" }

// isValidText rules out the sets in which a search for an invalid rune differs from one for its string, U+FFFD.
func isValidText(s string) bool { return !strings.ContainsRune(s, utf8.RuneError) }

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// bufIsNoPointer is for Buffer.String, which treats a nil receiver in a way of its own.
func bufIsNoPointer(m *Match) error {
	if e := m.Operands["buf"]; query.Is[*types.Pointer](m.TypeOf(e).Underlying()) {
		return engine.Withhold("%s could be nil, and String differs from Len and Bytes on a nil buffer", query.ShortExpr(e))
	}
	return nil
}

// isLength is for a function that panics on a negative number.
func isLength(param string) Condition {
	return func(m *Match) error {
		if e := m.Operands[param]; !m.IsLength(e) {
			return engine.Withhold("%s could be negative, and the call would then panic", query.ShortExpr(e))
		}
		return nil
	}
}

// staysInCall is for a result that may get more room than it needs.
func staysInCall(m *Match) error {
	if err := m.ValueOf(m.Expr).New().StaysInCall(); err != nil {
		return engine.Withhold("the result cannot stay on the stack, because %v", err)
	}
	return nil
}

// usesNoSpareRoom is staysInCall for a result that may get one more item of capacity.
func usesNoSpareRoom(m *Match) error {
	if m.UsesSpareRoom(m.at) {
		return engine.Withhold("the code can see the capacity of the result")
	}
	return staysInCall(m)
}

// hidesItsRoom is staysInCall for a result whose capacity changes too.
func hidesItsRoom(m *Match) error {
	if err := staysInCall(m); err != nil {
		return err
	}
	if err := m.ValueOf(m.Expr).NotInspectedBy(m.Analysis(m.Expr).Whole()); err != nil {
		return engine.Withhold("the result would have another capacity, and %v", err)
	}
	return nil
}
