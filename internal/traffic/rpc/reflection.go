package rpc

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// reflectionPaths are the two versions of the service, whose messages are the same.
var reflectionPaths = []string{
	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
}

// The fields of those messages. So few are needed that they are read and written by number.
const (
	askFile     protowire.Number = 3
	askSymbol   protowire.Number = 4
	askServices protowire.Number = 7

	answerFiles    protowire.Number = 4 // a message whose first field has each file
	answerServices protowire.Number = 6 // a message whose first field has each service, with its name first
)

// reflection asks one server for its descriptors.
type reflection struct {
	client  *http.Client
	origin  *url.URL
	header  http.Header // of a call, since a server may want credentials here too
	version int         // in reflectionPaths
}

// files returns the file that has a name or declares a symbol, and maybe those that it imports. It returns
// none if the server does not know it.
func (r *reflection) files(ctx context.Context, by protowire.Number, name string) (files []*descriptorpb.FileDescriptorProto, err error) {
	answer, err := r.ask(ctx, by, name)
	for _, list := range fields(answer, answerFiles) {
		for _, encoded := range fields(list, 1) {
			file := new(descriptorpb.FileDescriptorProto)
			if err := proto.Unmarshal(encoded, file); err != nil {
				return nil, fault.New("the reflection of %s gave a descriptor that cannot be read", r.origin.Host).Try("%s", useProtoset)
			}
			files = append(files, file)
		}
	}
	return files, err
}

func (r *reflection) services(ctx context.Context) (names []string, err error) {
	answer, err := r.ask(ctx, askServices, "*")
	for _, list := range fields(answer, answerServices) {
		for _, service := range fields(list, 1) {
			for _, name := range fields(service, 1) {
				names = append(names, string(name))
			}
		}
	}
	return names, err
}

const useProtoset = "give --protoset FILE, from `protoc --include_imports -o FILE` or `buf build -o FILE`"

// ask puts one question, in the newest version that the server has.
func (r *reflection) ask(ctx context.Context, field protowire.Number, value string) (answer []byte, err error) {
	question := appendFrame(nil, protowire.AppendString(protowire.AppendTag(nil, field, protowire.BytesType), value))
	for ; r.version < len(reflectionPaths); r.version++ {
		request, err := load.NewRequest(ctx, r.origin, traffic.Entry{Method: http.MethodPost, URI: reflectionPaths[r.version], Header: r.header, Body: question})
		if err != nil {
			return nil, err
		}
		response, err := r.client.Do(request)
		if err != nil {
			return nil, err
		}
		outcome, err := readReply(response, 1, func(message []byte) error {
			answer = message
			return nil
		})
		_ = response.Body.Close()
		switch status := load.StatusName(outcome.Status); {
		case errors.Is(err, errNotGRPC):
			return nil, fault.New("%s speaks HTTP/2, but its reply is not gRPC", r.origin.Host).Try("give the port of the gRPC server")
		case err != nil:
			return nil, err
		case status == "OK":
			return answer, nil
		case status != "UNIMPLEMENTED" && status != "404":
			const longestQuote = 300
			return nil, fault.New("the reflection of %s failed with the status %s", r.origin.Host, status).
				Quote(redact.Shorten(outcome.Message, longestQuote)).Try("give credentials with -H or --bearer, or %s", useProtoset)
		}
	}
	return nil, fault.New("%s has no gRPC reflection, so whet does not know its messages", r.origin.Host).
		Try("%s; or call reflection.Register in the server", useProtoset)
}

// fields returns each value of one field that holds bytes, as far as the message can be read.
func fields(message []byte, number protowire.Number) (values [][]byte) {
	for len(message) > 0 {
		found, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if found == number && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			values = append(values, value)
		}
		message = message[size:]
	}
	return values
}
