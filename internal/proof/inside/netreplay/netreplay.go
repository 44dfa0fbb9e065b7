// Package netreplay stands in for the servers that are not asked through database/sql or net/http.
//
// An exchange is what a client writes between two reads, and what it then reads. Real exchanges are kept. Once the
// guard is engaged, a request that was kept gets its reply again, and any other gets an error.
package netreplay

import (
	"errors"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/proof/inside/hook"
	"whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
)

var (
	errNoReply  = errors.New("the server did not reply")
	errInjected = errors.New("the connection to the server was lost")
)

// network has the methods that the guard's file in package net calls.
type network struct {
	mu          sync.Mutex
	connections map[net.Conn]*connection
	unnoted     []*connection       // those that were written to since the last Take
	dialed      map[string]net.Addr // by the address that was asked for
	statements  statements
}

// connection is the exchange that is under way on one connection.
type connection struct {
	peer string
	// covered is set if another layer stands in for the server.
	covered bool
	real    bool // the guard was not engaged when the connection was first used
	closed  bool
	request []byte
	noted   int    // how much of the request has been noted
	asks    bool   // it does more than set up the connection
	reading bool   // the request is complete
	reply   []byte // what was really read, or what is left to replay
}

func init() {
	n := &network{connections: map[net.Conn]*connection{}, dialed: map[string]net.Addr{}, statements: statements{}}
	hook.Net = n
	replay.Flush = n.flush
	system.OnReset(n.reset)
	system.OnTake(n.noteWrites)
}

// flush ends the exchanges that are still under way.
func (n *network) flush() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.connections {
		c.finish()
	}
}

// reset opens again what the tests or a script have closed.
func (n *network) reset() {
	n.flush()
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.connections)
	n.unnoted = nil
}

// noteWrites notes what was written without waiting for a reply.
func (n *network) noteWrites() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.unnoted {
		n.note(c, false)
	}
	n.unnoted = nil
}

func (n *network) note(c *connection, invented bool) exchange {
	e := n.describe(c.peer, c.request[c.noted:])
	c.noted = len(c.request)
	c.asks = c.asks || len(e.requests) > 0
	if e.unsupported != "" && system.Engaged() {
		system.NoteUnsupported(e.unsupported)
	}
	for _, r := range e.requests {
		r.Invented = invented
		system.Note(r)
	}
	return e
}

// find returns the state of a connection. n.mu must be held.
func (n *network) find(conn net.Conn) *connection {
	if n.connections[conn] == nil {
		peer := replay.WithoutPorts(conn.RemoteAddr().String())
		c := &connection{peer: peer, covered: calledByOtherLayer(), real: !system.Engaged()}
		n.connections[conn] = c
		if c.real && !c.covered {
			// An initializer may have dialed before this package was ready.
			n.dialed[conn.RemoteAddr().String()] = conn.RemoteAddr()
		}
	}
	return n.connections[conn]
}

// otherLayers begin the names of the functions whose connections are not this package's concern.
var otherLayers = []string{"database/sql.", "net/http.(*persistConn)", "net/http.(*Transport)", "net.(*Resolver)"}

func calledByOtherLayer() bool {
	var callers [128]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if slices.ContainsFunc(otherLayers, func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) }) {
			return true
		}
	}
	return false
}

func (c *connection) key() replay.Key {
	if isStart(c.request) {
		return replay.Key{Group: c.peer, Request: sortedStart(c.request)}
	}
	// Requests of one kind mostly start alike, which makes them a group.
	const start = 24
	return replay.Key{Group: c.peer + " " + string(c.request[:min(len(c.request), start)]), Request: string(c.request)}
}

// finish ends an exchange, and keeps it if it was real.
func (c *connection) finish() {
	if c.real && len(c.reply) > 0 && len(c.request) <= replay.MaxSize {
		// The replies that set up a connection hold its number and the like, which differ harmlessly between processes.
		var sum uint64
		if c.asks {
			sum = replay.Hash(string(c.reply))
		}
		replay.Keep(c.key(), c.reply, sum, len(c.reply))
	}
	if c.real {
		c.reply = nil
	}
	c.request, c.noted, c.asks, c.reading = nil, 0, false, false
}

func (*network) Engaged() bool   { return system.Engaged() }
func (*network) Recording() bool { return system.Recording() }

// Sending is told of each real write before it is made.
func (n *network) Sending(conn net.Conn, p []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.find(conn); !c.covered {
		n.add(c, p)
	}
}

// Write takes the place of a write.
func (n *network) Write(conn net.Conn, p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.find(conn)
	if c.covered || c.closed {
		return 0, net.ErrClosed
	}
	// A known protocol fails with a reply of its own.
	if !n.describe(c.peer, p).known && system.Fails("write to "+c.peer) {
		return 0, errInjected
	}
	n.add(c, p)
	return len(p), nil
}

func (n *network) add(c *connection, p []byte) {
	if c.reading || len(c.request) > replay.MaxSize {
		n.note(c, false)
		c.finish()
	}
	if !slices.Contains(n.unnoted, c) {
		n.unnoted = append(n.unnoted, c)
	}
	c.request = append(c.request, p...)
}

// Received is told what a real read returned.
func (n *network) Received(conn net.Conn, p []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(p) == 0 {
		return
	}
	c := n.find(conn)
	if c.covered {
		return
	}
	n.note(c, false)
	c.reading = true
	if len(c.reply) <= replay.MaxSize {
		c.reply = append(c.reply, p...)
	}
}

// Read takes the place of a read. It never waits, since nothing could arrive.
func (n *network) Read(conn net.Conn, p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.find(conn)
	if c.covered || c.closed {
		return 0, net.ErrClosed
	}
	if !c.reading {
		c.reading = true
		c.reply = append(c.reply, n.answer(c)...)
	}
	if len(c.reply) == 0 {
		return 0, errNoReply
	}
	count := copy(p, c.reply)
	c.reply = c.reply[count:]
	return count, nil
}

func (n *network) answer(c *connection) []byte {
	reply, recorded := replay.Find[[]byte](c.key())
	// After a change, a real server might no longer give the recorded reply.
	e := n.note(c, !recorded || system.Epoch() > 0)
	for _, name := range e.failable {
		if system.Fails(name) {
			return e.refusal
		}
	}
	if !recorded {
		if len(e.requests) == 0 {
			// Preparing is no request, but if it fails the statement is never sent, and would not show.
			for _, statement := range e.prepared {
				system.Note(system.Request{Text: queryName(statement), Changes: statement.Changes, Invented: true})
			}
		}
		return e.refusal
	}
	if slices.ContainsFunc(e.requests, func(r system.Request) bool { return r.Changes }) {
		system.NextEpoch()
	}
	return reply
}

// Close is told of a real connection's end. Behind the engaged guard, it closes one for the rest of the script.
func (n *network) Close(conn net.Conn) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if system.Engaged() {
		n.find(conn).closed = true
	}
	if c := n.connections[conn]; c != nil {
		n.note(c, false)
		c.finish()
		if !c.closed {
			delete(n.connections, conn)
			n.unnoted = slices.DeleteFunc(n.unnoted, func(other *connection) bool { return other == c })
		}
	}
	return nil
}
