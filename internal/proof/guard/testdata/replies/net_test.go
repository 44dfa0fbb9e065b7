package replies

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"whetproof/system"
)

var (
	hosts                []string
	address              string
	openSock, closedSock net.Conn
	received             atomic.Int64
)

func command(words ...string) string {
	text := fmt.Sprintf("*%d\r\n", len(words))
	for _, word := range words {
		text += fmt.Sprintf("$%d\r\n%s\r\n", len(word), word)
	}
	return text
}

// realNet talks to a server that answers each request with its number.
func realNet() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	hosts = must(net.LookupHost("localhost"))
	address = listener.Addr().String()
	serve := func(conn net.Conn) {
		for {
			if _, err := conn.Read(make([]byte, 100)); err != nil {
				return
			}
			fmt.Fprintf(conn, ":%d\r\n", received.Add(1))
		}
	}
	openSock = must(net.Dial("tcp", address))
	go serve(must(listener.Accept()))
	closedSock = must(net.Dial("tcp", address))
	go serve(must(listener.Accept()))
	must(ask(closedSock, command("AUTH", "sesame")))
	must(ask(closedSock, command("get", "a")))
	check(closedSock.Close())
	must(ask(openSock, "hello"))
}

func ask(conn net.Conn, parts ...string) (string, error) {
	for _, part := range parts {
		if _, err := io.WriteString(conn, part); err != nil {
			return "", err
		}
	}
	reply := make([]byte, 100)
	n, err := conn.Read(reply)
	if n > 0 && reply[0] == '-' {
		err = errors.New(string(reply[:n]))
	}
	return strings.TrimSpace(string(reply[:n])), err
}

func TestExchangesAreReplayed(t *testing.T) {
	wantList(t, withoutHashes(recorded["net"]), `Redis GET "a"`, "send 5 bytes (hash HASH) to 127.0.0.1!")
	for _, conn := range []net.Conn{openSock, closedSock, must(net.Dial("tcp", address))} {
		system.Reset("")
		want(t, must(ask(conn, command("get", "a"))), ":2")
		want(t, must(ask(conn, "hel", "lo")), ":3")
		wantList(t, texts(system.Take()), recorded["net"]...)

		for _, request := range []string{command("SET", "a", "b"), "goodbye", ""} {
			if reply, err := ask(conn, request); err == nil {
				t.Errorf("%q got %q", request, reply)
			}
		}
		wantList(t, withoutHashes(texts(system.Take())), `Redis SET "a" "b"!?`, "send 7 bytes (hash HASH) to 127.0.0.1!?")
		check(conn.Close())
	}
	want(t, received.Load(), 3)
}

func TestLookupsAreReplayed(t *testing.T) {
	wantList(t, must(net.LookupHost("localhost")), hosts...)
}

func TestWriteWithoutReplyIsNoted(t *testing.T) {
	system.Reset("")
	must(io.WriteString(openSock, command("DEL", "a")))
	wantRequests(t, `Redis DEL "a"!`)
}

func TestExchangesFail(t *testing.T) {
	eachFailureShows(t, 2, func() error {
		_, getErr := ask(openSock, command("get", "a"))
		_, err := ask(openSock, "hello")
		return errors.Join(getErr, err)
	})
}
