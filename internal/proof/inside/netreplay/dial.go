package netreplay

import (
	"net"
	"slices"
	"time"

	"whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
)

func hostKey(host string) replay.Key { return replay.Key{Group: "hosts", Request: host} }

// LookedUp is told of the addresses that a host really has.
func (*network) LookedUp(host string, addresses []string) {
	if system.Recording() && len(addresses) > 0 {
		// A name server may give other addresses each time, and any of them serves. So the sum is constant.
		replay.Keep(hostKey(host), slices.Clone(addresses), 0, len(host))
	}
}

// LookUp returns a host's addresses, if the guard is engaged and a real call has looked them up.
func (*network) LookUp(host string) []string {
	if !system.Engaged() {
		return nil
	}
	addresses, _ := replay.Find[[]string](hostKey(host))
	return slices.Clone(addresses)
}

// Dialed is told of each real connection.
func (n *network) Dialed(address string, conn net.Conn) {
	if calledByOtherLayer() {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dialed[address] = conn.RemoteAddr()
}

// Dial returns a connection without a socket, if the guard is engaged and a real call has dialed the address.
func (n *network) Dial(address string) net.Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !system.Engaged() || n.dialed[address] == nil {
		return nil
	}
	return &standIn{n, n.dialed[address]}
}

type standIn struct {
	network *network
	remote  net.Addr
}

func (s *standIn) Read(p []byte) (int, error)     { return s.network.Read(s, p) }
func (s *standIn) Write(p []byte) (int, error)    { return s.network.Write(s, p) }
func (s *standIn) Close() error                   { return s.network.Close(s) }
func (s *standIn) RemoteAddr() net.Addr           { return s.remote }
func (*standIn) LocalAddr() net.Addr              { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
func (*standIn) SetDeadline(time.Time) error      { return nil }
func (*standIn) SetReadDeadline(time.Time) error  { return nil }
func (*standIn) SetWriteDeadline(time.Time) error { return nil }
