package guard

import "whet.example/whet/internal/toolchain/patch"

// These lead the connections that the process dialed to inside/netreplay. Without that package, and for what it
// leaves alone, the guard's refusals below them apply.
func init() {
	const deadline = `if $0.whetReplayed() { return nil }`
	patches = append(patches, patch.Package{Path: "net", Inserts: []patch.Insert{
		{Func: "conn.Read", Code: `if $0.whetReplayed() { return whetReplay().Read($0, $1) };
			if $0.whetRecorded() { defer func() { whetReplay().Received($0, $1[:max($r1, 0)]) }() }`},
		{Func: "conn.Write", Code: `if $0.whetReplayed() { return whetReplay().Write($0, $1) };
			if $0.whetRecorded() { whetReplay().Sending($0, $1) }`},
		{Func: "conn.Close", Code: `if $0.whetReplayed() { return whetReplay().Close($0) };
			if $0.whetRecorded() { whetReplay().Close($0) }`},
		{Func: "conn.SetDeadline", Code: deadline},
		{Func: "conn.SetReadDeadline", Code: deadline},
		{Func: "conn.SetWriteDeadline", Code: deadline},
		{Func: "Dialer.DialContext", Code: `if replayer := whetReplay(); replayer != nil {
			if again := replayer.Dial($3); again != nil { return again, nil };
			defer func() { if $r2 == nil { replayer.Dialed($3, $r1) } }() }`},
		// Some clients look up the address themselves before they dial.
		{Func: "Resolver.LookupHost", Code: `if replayer := whetReplay(); replayer != nil {
			if again := replayer.LookUp($2); again != nil { return again, nil };
			defer func() { replayer.LookedUp($2, $r1) }() }`},
	}, Files: map[string]string{"whet_replay.go": `package net

import "whetproof/hook"

// whetReplayer is what package netreplay puts in hook.Net.
type whetReplayer interface {
	Engaged() bool
	LookUp(host string) []string
	Dial(address string) Conn
	Read(c Conn, p []byte) (int, error)
	Write(c Conn, p []byte) (int, error)
	Close(c Conn) error

	Recording() bool
	LookedUp(host string, addresses []string)
	Dialed(address string, c Conn)
	Sending(c Conn, p []byte)
	Received(c Conn, p []byte)
}

func whetReplay() whetReplayer {
	replayer, _ := hook.Net.(whetReplayer)
	return replayer
}

// whetDialed is false for a connection that a listener accepted.
func (c *conn) whetDialed() bool { return hook.Net != nil && c.ok() && c.fd.isConnected && c.fd.raddr != nil }

func (c *conn) whetReplayed() bool { return c.whetDialed() && whetReplay().Engaged() }
func (c *conn) whetRecorded() bool { return c.whetDialed() && whetReplay().Recording() }
`}})
}
