package netreplay

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
)

// exchange is what could be read from the bytes that a client sent.
type exchange struct {
	known bool // the protocol is
	// requests leave out what only sets up or checks a connection.
	requests []system.Request
	failable []string
	prepared []*sqltext.Statement
	// refusal is the reply for a request that fails. It is an error in the protocol's own form, so that the client
	// keeps its connection. Without one, the read fails.
	refusal     []byte
	unsupported string
}

func (n *network) describe(peer string, sent []byte) exchange {
	if len(sent) == 0 {
		return exchange{}
	}
	if e := n.statements.describe(sent); e.known {
		return e
	}
	if e := describeRedis(sent); e.known {
		return e
	}
	// A TLS record starts with its type, from 20 to 23, and the major version 3.
	if len(sent) >= 2 && 20 <= sent[0] && sent[0] <= 23 && sent[1] == 3 {
		return exchange{known: true, unsupported: "an encrypted connection to " + peer}
	}
	// The bytes are not shown, since there is no telling which of them are secret.
	text := fmt.Sprintf("send %d bytes (hash %016x) to %s", len(sent), replay.Hash(string(sent)), peer)
	return exchange{requests: []system.Request{{Text: text, Changes: true}}}
}

var (
	redisSetup = strings.Fields("AUTH CLIENT COMMAND HELLO PING QUIT READONLY SELECT")
	redisReads = strings.Fields(`EXISTS GET GETRANGE HEXISTS HGET HGETALL HKEYS HLEN HMGET HSCAN HVALS KEYS LINDEX LLEN
		LRANGE MGET PTTL SCAN SCARD SISMEMBER SMEMBERS SSCAN STRLEN TTL TYPE XLEN XRANGE ZCARD ZCOUNT ZRANGE
		ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANK ZSCORE`)
)

// describeRedis reads commands, each of which is an array of strings.
func describeRedis(sent []byte) exchange {
	e := exchange{known: true}
	// count reads a line such as "*2" or "$5".
	count := func(kind byte) int {
		line, rest, found := bytes.Cut(sent, []byte("\r\n"))
		if !found || len(line) == 0 || line[0] != kind {
			return -1
		}
		sent = rest
		n, err := strconv.Atoi(string(line[1:]))
		if err != nil {
			return -1
		}
		return n
	}
	for len(sent) > 0 {
		var words []string
		for range count('*') {
			size := count('$')
			if size < 0 || size > len(sent)-2 {
				return exchange{}
			}
			words, sent = append(words, string(sent[:size])), sent[size+2:]
		}
		if len(words) == 0 {
			return exchange{}
		}
		e.refusal = append(e.refusal, "-ERR the request failed\r\n"...)
		command := strings.ToUpper(words[0])
		if slices.Contains(redisSetup, command) {
			continue
		}
		text := "Redis " + command
		e.failable = append(e.failable, text)
		for _, word := range words[1:] {
			text += " " + strconv.Quote(word)
		}
		e.requests = append(e.requests, system.Request{Text: replay.Clip(text), Changes: !slices.Contains(redisReads, command)})
	}
	return e
}
