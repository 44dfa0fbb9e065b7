//go:build go1.21

package hook

import (
	"bytes"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"whet.example/whet/internal/formats/sqltext"
)

// These bound the memory that queries take, to about 20 MB in all. What does not fit is still counted.
const (
	// MostStatements is how many statements are told apart.
	MostStatements = 1000
	mostSites      = 5000
	mostTallies    = 20000
	mostCached     = 1000
)

// statement is a text without its values. There is one of each.
type statement struct{ kind, driver, text string }

// callStack is the return addresses of the innermost calls. An ORM takes about twenty of them.
type callStack [64]uintptr

func (s *callStack) read() {
	const skipped = 4 // Callers, read, begin and the exported function that called that
	runtime.Callers(skipped, s[:])
}

// site is a statement with the stack that sent it. There is one of each.
type site struct {
	siteKey
	creator Frame // the go statement of the first goroutine that had the stack
}

type siteKey struct {
	statement *statement
	stack     callStack
}

// normalized is what sqltext made of one text.
type normalized struct {
	statement *statement
	items     int
}

var known = struct {
	sync.RWMutex
	statements map[statement]*statement
	sites      map[siteKey]*site
	// cache is by the text as the program sent it. It is never saved.
	cache map[statement]normalized
}{statements: map[statement]*statement{}, sites: map[siteKey]*site{}, cache: map[statement]normalized{}}

// statementOf returns the statement that a text is, and the number of items in its longest list.
// The statement is nil if the text has nothing but comments, as a driver's ping has.
func statementOf(kind, driver, text string) (*statement, int) {
	sent := statement{kind, driver, text}
	known.RLock()
	n, isCached := known.cache[sent]
	known.RUnlock()
	if isCached {
		return n.statement, n.items
	}
	normal := sent
	if kind == SQL || kind == Batch {
		normal.text, n.items = sqltext.Normalize(text, dialectOf(driver))
	}
	known.Lock()
	defer known.Unlock()
	if normal.text != "" {
		n.statement = intern(normal)
	}
	if len(known.cache) >= mostCached {
		clear(known.cache)
	}
	if len(text) <= sqltext.LongestText {
		sent.text = strings.Clone(text) // The text may be a part of a larger one, or of a buffer that is reused.
		known.cache[sent] = n
	}
	return n.statement, n.items
}

func dialectOf(driver string) sqltext.Dialect {
	for _, name := range []string{"/pgx", "/lib/pq", "/pgdriver"} {
		if strings.Contains(driver, name) {
			return sqltext.Postgres
		}
	}
	return sqltext.AnyDialect
}

// intern returns the one statement that equals s, or else that of all others. The caller holds known's lock.
func intern(s statement) *statement {
	if known.statements[s] == nil && len(known.statements) >= MostStatements {
		s.text = OtherStatements
	}
	if known.statements[s] == nil {
		known.statements[s] = &s
	}
	return known.statements[s]
}

// siteOf returns the site of a statement. It has no stack if there is no room for one more.
func siteOf(s *statement, stack *callStack) *site {
	key := siteKey{s, *stack}
	known.RLock()
	if known.sites[key] == nil && len(known.sites) >= mostSites {
		key.stack = callStack{}
	}
	found := known.sites[key]
	known.RUnlock()
	if found != nil {
		return found
	}
	added := &site{siteKey: key}
	if key.stack[0] != 0 {
		added.creator = creator()
	}
	known.Lock()
	defer known.Unlock()
	if known.sites[key] == nil {
		known.sites[key] = added
	}
	return known.sites[key]
}

// creator returns the go statement that started the calling goroutine, or no frame. Only a traceback tells it:
//
//	created by main.list in goroutine 7
//		/app/main.go:31 +0x85
func creator() Frame {
	traceback.Lock()
	defer traceback.Unlock()
	text := traceback.buffer[:runtime.Stack(traceback.buffer[:], false)]
	_, text, _ = bytes.Cut(text, []byte("\ncreated by "))
	function, rest, _ := strings.Cut(string(text), "\n\t")
	function, _, _ = strings.Cut(function, " in goroutine ")
	place, _, _ := strings.Cut(rest, "\n")
	place, _, _ = strings.Cut(place, " +0x")
	colon := strings.LastIndexByte(place, ':')
	line, err := strconv.Atoi(place[colon+1:])
	if colon < 0 || err != nil {
		return Frame{}
	}
	return Frame{Function: function, File: place[:colon], Line: line}
}

// traceback has room for the hundred frames that the runtime prints at most.
var traceback struct {
	sync.Mutex
	buffer [64 << 10]byte
}
