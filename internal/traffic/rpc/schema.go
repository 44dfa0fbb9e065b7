package rpc

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/traffic"
)

// schema is the descriptors of a descriptor set, or those that one server has given so far.
type schema struct {
	mu      sync.Mutex
	files   protoregistry.Files
	sources map[string]*descriptorpb.FileDescriptorProto // by name; nil for one that is being added, or was
	server  *reflection                                  // nil for a descriptor set
	asked   map[protoreflect.FullName]bool
}

func readProtoset(path string) (*schema, error) {
	content, err := traffic.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(content, &set) != nil || len(set.File) == 0 {
		return nil, fault.New("%s is not a descriptor set", path).Try("compile the .proto files into one, with `protoc --include_imports -o FILE` or `buf build -o FILE`")
	}
	s := &schema{}
	return s, s.addAll(context.Background(), set.File)
}

func (s *schema) useServer(server *reflection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.server = server
}

func (s *schema) addAll(ctx context.Context, files []*descriptorpb.FileDescriptorProto) error {
	if s.sources == nil {
		s.sources = map[string]*descriptorpb.FileDescriptorProto{}
	}
	for _, file := range files {
		if _, seen := s.sources[file.GetName()]; !seen {
			s.sources[file.GetName()] = file
		}
	}
	for _, file := range files {
		if err := s.add(ctx, file.GetName()); err != nil {
			return err
		}
	}
	return nil
}

// add registers a file after those that it imports.
func (s *schema) add(ctx context.Context, name string) error {
	file, seen := s.sources[name]
	if !seen && s.server == nil {
		return fault.New("the descriptor set lacks %s, which one of its files imports", name).Try("make it with `protoc --include_imports -o FILE`, or `buf build -o FILE`")
	} else if !seen {
		files, err := s.server.files(ctx, askFile, name)
		if err != nil {
			return err
		}
		return s.addAll(ctx, files)
	} else if file == nil {
		return nil
	}
	s.sources[name] = nil
	for _, imported := range file.Dependency {
		if err := s.add(ctx, imported); err != nil {
			return err
		}
	}
	// A server often cannot give a file that only declares options, since it was registered under another path.
	described, err := protodesc.FileOptions{AllowUnresolvable: s.server != nil}.New(file, &s.files)
	if err == nil {
		err = s.files.RegisterFile(described)
	}
	if err != nil {
		return fault.New("the descriptor of %s cannot be used: %v", name, err).Try("%s", useProtoset)
	}
	return nil
}

// find returns the descriptor of a name, or nil. It asks the server once for each name that it lacks.
func (s *schema) find(ctx context.Context, name protoreflect.FullName) (protoreflect.Descriptor, error) {
	const mostQuestions = 1000
	if _, err := s.files.FindDescriptorByName(name); err != nil && s.server != nil && name.IsValid() && !s.asked[name] && len(s.asked) < mostQuestions {
		files, err := s.server.files(ctx, askSymbol, string(name))
		if err == nil {
			err = s.addAll(ctx, files)
		}
		if err != nil {
			return nil, err
		}
		if s.asked == nil {
			s.asked = map[protoreflect.FullName]bool{}
		}
		s.asked[name] = true
	}
	found, _ := s.files.FindDescriptorByName(name) // the only error is that it is not there
	return found, nil
}

// method returns the method that a path such as /package.Service/Method names.
func (s *schema) method(ctx context.Context, path string) (protoreflect.MethodDescriptor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	serviceName, methodName, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	found, err := s.find(ctx, protoreflect.FullName(serviceName))
	if err != nil {
		return nil, err
	}
	if service, ok := found.(protoreflect.ServiceDescriptor); ok && service.Methods().ByName(protoreflect.Name(methodName)) != nil {
		return service.Methods().ByName(protoreflect.Name(methodName)), nil
	}
	all, err := s.methodPaths(ctx)
	if err != nil {
		return nil, err
	}
	failure := fault.New("there is no gRPC method %s", path)
	if path == "/" {
		failure = fault.New("the URL names no gRPC method")
	}
	if near := unit.Nearest(path, all); near != "" {
		return nil, failure.Try("did you mean %s?", near)
	}
	const mostListed = 50
	if len(all) > mostListed {
		all = append(all[:mostListed], fmt.Sprintf("and %d more", len(all)-mostListed))
	}
	return nil, failure.Quote(strings.Join(all, "\n")).Try("end the URL with a method that there is, as in grpc://HOST:PORT/package.Service/Method")
}

// methodPaths lists the methods, apart from reflection's own.
func (s *schema) methodPaths(ctx context.Context) ([]string, error) {
	var served []string
	if s.server != nil {
		var err error
		if served, err = s.server.services(ctx); err != nil {
			return nil, err
		}
	}
	for _, name := range served {
		if _, err := s.find(ctx, protoreflect.FullName(name)); err != nil {
			return nil, err
		}
	}
	paths := map[string]bool{}
	for file := range s.files.RangeFiles {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			name := string(service.FullName())
			if strings.HasPrefix(name, "grpc.reflection.") || (s.server != nil && !slices.Contains(served, name)) {
				continue
			}
			for j := range service.Methods().Len() {
				paths["/"+name+"/"+string(service.Methods().Get(j).Name())] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(paths)), nil
}

// describe lists a message's fields.
func describe(message protoreflect.MessageDescriptor) string {
	const mostListed = 30
	var names []string
	for i := range min(message.Fields().Len(), mostListed) {
		names = append(names, string(message.Fields().Get(i).Name()))
	}
	if len(names) == 0 {
		return fmt.Sprintf("%s has no fields", message.FullName())
	}
	return fmt.Sprintf("%s has the fields %s", message.FullName(), unit.List(names))
}

// The methods below let protobuf look up the type inside an Any, which only the message itself names.

func (s *schema) FindMessageByName(name protoreflect.FullName) (protoreflect.MessageType, error) {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	found, _ := s.find(ctx, name) // with no answer the type is unknown, which the caller reports
	if message, ok := found.(protoreflect.MessageDescriptor); ok {
		return dynamicpb.NewMessageType(message), nil
	}
	return nil, protoregistry.NotFound
}

func (s *schema) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	return s.FindMessageByName(protoreflect.FullName(url[strings.LastIndexByte(url, '/')+1:]))
}

func (s *schema) FindExtensionByName(name protoreflect.FullName) (protoreflect.ExtensionType, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return dynamicpb.NewTypes(&s.files).FindExtensionByName(name)
}

// FindExtensionByNumber knows none, so a reply's extensions are compared as unknown fields.
func (*schema) FindExtensionByNumber(protoreflect.FullName, protoreflect.FieldNumber) (protoreflect.ExtensionType, error) {
	return nil, protoregistry.NotFound
}
