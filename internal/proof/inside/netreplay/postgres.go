package netreplay

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
)

// statements are the prepared statements of PostgreSQL, by name.
type statements map[string]*sqltext.Statement

// The numbers that follow the length of a connection's first message: versions 3.0 and 3.2, a request to cancel, and
// requests for encryption.
var startCodes = []uint32{3 << 16, 3<<16 | 2, 80877102, 80877103, 80877104}

func isStart(sent []byte) bool {
	return len(sent) >= 8 && int(binary.BigEndian.Uint32(sent)) == len(sent) &&
		slices.Contains(startCodes, binary.BigEndian.Uint32(sent[4:]))
}

// sortedStart puts the words of a first message in order, since clients write its parameters from a map.
func sortedStart(sent []byte) string {
	words := strings.Split(string(sent[8:]), "\x00")
	slices.Sort(words)
	return string(sent[:8]) + strings.Join(words, "\x00")
}

const failedResponse = "SERROR\x00VERROR\x00C58000\x00Mthe request failed\x00\x00"

func message(kind byte, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(body)+4)), body...)
}

// describe reads the messages of a PostgreSQL client. Each has a letter for its kind, and its length.
func (known statements) describe(sent []byte) exchange {
	e := exchange{known: true}
	if isStart(sent) {
		return e
	}
	failed := false // After an error, the server skips all messages up to the next Sync.
	fail := func() {
		if !failed {
			e.refusal = append(e.refusal, message('E', failedResponse)...)
		}
		failed = true
	}
	ready := func() {
		e.refusal, failed = append(e.refusal, message('Z', "I")...), false
	}
	for len(sent) > 0 {
		if len(sent) < 5 {
			return exchange{}
		}
		kind, size := sent[0], int(binary.BigEndian.Uint32(sent[1:]))
		if size < 4 || size > len(sent)-1 {
			return exchange{}
		}
		body := string(sent[5 : 1+size])
		first, rest, _ := strings.Cut(body, "\x00")
		second, rest, _ := strings.Cut(rest, "\x00")
		sent = sent[1+size:]
		switch kind {
		case 'Q': // a simple query, which is empty in a ping
			if statement := sqltext.Parse(first); statement.Text == "" {
				e.refusal = append(e.refusal, message('I', "")...)
			} else {
				e.add(statement, "")
				fail()
			}
			ready()
		case 'P': // Parse: a name and a statement
			known[first] = sqltext.Parse(second)
			e.prepared = append(e.prepared, known[first])
			fail()
		case 'B': // Bind: a portal, a statement's name and arguments
			statement := known[second]
			if statement == nil {
				statement = &sqltext.Statement{Text: second, Changes: true}
			}
			e.add(statement, arguments([]byte(rest)))
			fail()
		case 'C': // Close
			if !failed {
				e.refusal = append(e.refusal, message('3', "")...)
			}
		case 'S': // Sync
			ready()
		case 'd': // CopyData
			e.requests = append(e.requests, system.Request{Text: "copy " + replay.Clip(strconv.Quote(body)), Changes: true})
		case 'D', 'E', 'H', 'X', 'c', 'f', 'p': // Describe, Execute, Flush, Terminate, the ends of a copy, a password
		default:
			return exchange{}
		}
	}
	return e
}

func queryName(statement *sqltext.Statement) string {
	return "query " + strconv.Quote(replay.Clip(statement.Text))
}

func (e *exchange) add(statement *sqltext.Statement, args string) {
	name := queryName(statement)
	e.failable = append(e.failable, name)
	if args != "" {
		name += " with " + replay.Clip(args)
	}
	e.requests = append(e.requests, system.Request{Text: name, Changes: statement.Changes})
}

// arguments reads the end of a Bind message: the arguments' formats, and then each argument after its length.
func arguments(bind []byte) string {
	source := bytes.NewBuffer(bind)
	number := func(size int) (n int) {
		for _, b := range source.Next(size) {
			n = n<<8 | int(b)
		}
		return n
	}
	source.Next(2 * number(2))
	var args []string
	for range number(2) {
		if size := int32(number(4)); size < 0 {
			args = append(args, "NULL")
		} else {
			args = append(args, strconv.Quote(string(source.Next(int(size)))))
		}
	}
	return strings.Join(args, ", ")
}
