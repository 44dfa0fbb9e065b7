package netreplay

import (
	"reflect"
	"slices"
	"testing"

	"whet.example/whet/internal/proof/inside/system"
)

var (
	syncMessage = message('S', "")
	prepare     = slices.Concat(message('P', "s1\x00SELECT a FROM t WHERE b = $1\x00\x00\x00"), syncMessage)
	// The arguments are one text and one NULL.
	execute = slices.Concat(
		message('B', "\x00s1\x00\x00\x00\x00\x02\x00\x00\x00\x03Ann\xff\xff\xff\xff\x00\x00"),
		message('E', "\x00\x00\x00\x00\x00"), syncMessage)
)

func TestPostgreSQL(t *testing.T) {
	ready := message('Z', "I")
	failure := slices.Concat(message('E', failedResponse), ready)
	n := &network{statements: statements{}}
	for _, c := range []struct {
		name          string
		sent, refusal []byte
		requests      []system.Request
	}{
		{"password", message('p', "sesame\x00"), nil, nil},
		{"ping", message('Q', "-- ping\x00"), slices.Concat(message('I', ""), ready), nil},
		{"unknown name", execute, failure, []system.Request{{Text: `query "s1" with "Ann", NULL`, Changes: true}}},
		{"prepare", prepare, failure, nil},
		{"execute", execute, failure, []system.Request{{Text: `query "SELECT a FROM t WHERE b = $1" with "Ann", NULL`}}},
		{"close", slices.Concat(message('C', "Ss1\x00"), syncMessage), slices.Concat(message('3', ""), ready), nil},
		{"simple", message('Q', "DELETE FROM t\x00"), failure, []system.Request{{Text: `query "DELETE FROM t"`, Changes: true}}},
	} {
		e := n.describe("db", c.sent)
		if !e.known || !slices.Equal(e.refusal, c.refusal) || !reflect.DeepEqual(e.requests, c.requests) {
			t.Errorf("%s: got %+v and the refusal %q", c.name, e.requests, e.refusal)
		}
	}
}

func TestOrderOfStartParametersDoesNotMatter(t *testing.T) {
	start := func(parameters string) *connection {
		return &connection{request: []byte("\x00\x00\x00\x1b\x00\x03\x00\x00" + parameters + "\x00")}
	}
	a, b := start("user\x00a\x00database\x00b\x00"), start("database\x00b\x00user\x00a\x00")
	if a.key() != b.key() {
		t.Errorf("%q is not %q", a.key(), b.key())
	}
}

func FuzzDescribe(f *testing.F) {
	for _, sent := range [][]byte{prepare, execute, execute[:9], []byte("*2\r\n$3\r\nGET\r\n$1\r\na\r\n"), []byte("*9\r\n$-1\r\n")} {
		f.Add(sent)
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		e := (&network{statements: statements{}}).describe("db", sent)
		if len(sent) > 0 && !e.known && (len(e.requests) != 1 || !e.requests[0].Changes) {
			t.Errorf("bytes that are not understood give %+v", e.requests)
		}
	})
}
