// Package rpc turns JSON into gRPC calls, and their replies back into JSON.
//
// A call is an HTTP/2 request whose body is a series of messages, each after a flag and its length, and
// whose status comes in the trailers. So the load generator's own client carries it, and unary and streaming
// calls differ only in how many messages they have. A call sends all of its messages, and reads the replies as they come.
package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// Codec implements load.Codec.
//
// It learns each method once. All builds of a service are therefore read by one schema, as by a client
// that is already deployed, and a field that one of them renumbers shows as a difference.
type Codec struct {
	protoset    *schema // nil if servers are to be asked
	mostReplies int

	servers map[string]*schema // by origin
	calls   sync.Map           // of *call, by *traffic.Request
}

// call is what is known of one request.
type call struct {
	method protoreflect.MethodDescriptor
	schema *schema

	encoding sync.Once // of a body that has no placeholders
	body     []byte
	err      error
}

// New returns a codec that takes its methods from the file of a descriptor set, or with none from the
// servers' reflection. If mostReplies is not zero, a stream of replies is ended after so many.
func New(protoset string, mostReplies int) (c *Codec, err error) {
	c = &Codec{mostReplies: mostReplies, servers: map[string]*schema{}}
	if protoset != "" {
		c.protoset, err = readProtoset(protoset)
	}
	return c, err
}

// Resolve implements load.Codec.
func (c *Codec) Resolve(ctx context.Context, client *http.Client, r *traffic.Request, e traffic.Entry) error {
	s := c.protoset
	if s == nil {
		if c.servers[r.Origin.String()] == nil {
			c.servers[r.Origin.String()] = &schema{}
		}
		s = c.servers[r.Origin.String()]
		s.useServer(&reflection{client: client, origin: r.Origin, header: e.Header})
	}
	if _, known := c.calls.Load(r); known {
		return nil
	}
	method, err := s.method(ctx, r.Path())
	if err == nil {
		c.calls.Store(r, &call{method: method, schema: s})
	}
	return err
}

func (c *Codec) callOf(r *traffic.Request) (*call, error) {
	known, ok := c.calls.Load(r)
	if !ok {
		return nil, errors.New("whet tried a gRPC call before it knew the method")
	}
	return known.(*call), nil
}

// Encode implements load.Codec.
func (c *Codec) Encode(r *traffic.Request, text []byte) ([]byte, error) {
	k, err := c.callOf(r)
	if err != nil {
		return nil, err
	}
	if r.BodyVaries() {
		return k.encode(text)
	}
	k.encoding.Do(func() { k.body, k.err = k.encode(text) })
	return k.body, k.err
}

func (k *call) encode(text []byte) (body []byte, err error) {
	input := k.method.Input()
	messages, err := k.split(text)
	if err != nil {
		return nil, fault.New("the body for %s is not JSON: %v", k.method.FullName(), err).Try("write its fields as an object; %s", describe(input))
	}
	if len(messages) != 1 && !k.method.IsStreamingClient() {
		return nil, fault.New("%s takes one message, and the body has %d", k.method.FullName(), len(messages)).Try("give one JSON object")
	}
	for _, text := range messages {
		message := dynamicpb.NewMessage(input)
		if err := (protojson.UnmarshalOptions{Resolver: k.schema}).Unmarshal(text, message); err != nil {
			return nil, fault.New("the body for %s does not fit its message: %s", k.method.FullName(), withoutValue(err)).Try("%s", describe(input))
		}
		// Two builds must be sent the same bytes, whatever the order of a map.
		encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
		if err != nil {
			return nil, err
		}
		body = appendFrame(body, encoded)
	}
	return body, nil
}

// split divides a body into its messages, which stand in a list or one after another. No body is one empty message.
func (k *call) split(text []byte) (messages []json.RawMessage, err error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return []json.RawMessage{[]byte("{}")}, nil
	}
	if text[0] == '[' && k.method.Input().FullName() != "google.protobuf.ListValue" {
		err = json.Unmarshal(text, &messages)
		return messages, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var message json.RawMessage
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return messages, nil
		} else if err != nil {
			return nil, err
		}
		messages = append(messages, message)
	}
}

var (
	errorPrefix = regexp.MustCompile(`^proto:[\s\p{Zs}]*`)
	quotedValue = regexp.MustCompile(`(?s)((?:invalid value for|unexpected token|invalid [\w.]+ value)[^:"]*):? ?".*|(invalid value for [^:]*): .*`)
)

// withoutValue words an error of protojson without the value that it quotes, which may be a secret.
func withoutValue(err error) string {
	return strings.TrimSpace(quotedValue.ReplaceAllString(errorPrefix.ReplaceAllString(err.Error(), ""), "$1$2"))
}

// Decode implements load.Codec. The replies of a stream are written as a list.
func (c *Codec) Decode(r *traffic.Request, response *http.Response, w io.Writer) (load.Outcome, error) {
	k, err := c.callOf(r)
	if err != nil {
		return load.Outcome{}, err
	}
	if !k.method.IsStreamingServer() {
		return k.decodeOne(response, w)
	}
	if w == nil {
		return readReply(response, c.mostReplies, nil)
	}
	separator := ""
	_, opening := io.WriteString(w, "[")
	outcome, err := readReply(response, c.mostReplies, func(message []byte) error {
		_, err := w.Write(append([]byte(separator), k.asJSON(message)...))
		separator = ","
		return err
	})
	_, closing := io.WriteString(w, "]")
	if err != nil {
		return outcome, err
	}
	return outcome, errors.Join(opening, closing)
}

func (k *call) decodeOne(response *http.Response, w io.Writer) (load.Outcome, error) {
	if w == nil {
		return readReply(response, 0, nil)
	}
	return readReply(response, 0, func(message []byte) error {
		_, err := w.Write(k.asJSON(message))
		return err
	})
}

// asJSON spells a reply in one way, however it was encoded. Nothing is left out: fields that the schema
// lacks stand beside the message, and a message that has no JSON form is given as its bytes.
func (k *call) asJSON(encoded []byte) []byte {
	marshal := func(value any) []byte {
		text, _ := json.Marshal(value) // it is bytes and valid JSON
		return text
	}
	message := dynamicpb.NewMessage(k.method.Output())
	if (proto.UnmarshalOptions{Resolver: k.schema, AllowPartial: true}).Unmarshal(encoded, message) != nil {
		return marshal(map[string]any{"undecoded": encoded})
	}
	text, err := protojson.MarshalOptions{Resolver: k.schema, UseProtoNames: true, EmitDefaultValues: true, AllowPartial: true}.Marshal(message)
	if err != nil {
		ordered, _ := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(message) // it was just decoded
		return marshal(map[string]any{"undecoded": ordered})
	}
	unknown := map[string][]byte{}
	_ = protorange.Options{Resolver: k.schema}.Range(message, func(path protopath.Values) error {
		if last := path.Index(-1); last.Step.Kind() == protopath.UnknownAccessStep {
			unknown[path.Path[1:].String()] = last.Value.Bytes()
		}
		return nil
	}, nil)
	if len(unknown) > 0 {
		return marshal(map[string]any{"message": json.RawMessage(text), "unknown_fields": unknown})
	}
	return marshal(json.RawMessage(text)) // protojson varies its spaces on purpose
}
