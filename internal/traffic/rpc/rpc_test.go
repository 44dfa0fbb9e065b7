package rpc

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	grpcreflection "google.golang.org/grpc/reflection"
	v1alpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
	"whet.example/whet/internal/traffic/replies"
)

// shopProto has one message, and a method of each shape.
const shopProto = `{"name": "shop.proto", "package": "shop", "syntax": "proto3", "dependency": ["google/protobuf/any.proto"],
"messageType": [{"name": "Item", "field": [
	{"name": "id", "number": 1, "type": "TYPE_INT32"},
	{"name": "item_name", "number": 2, "type": "TYPE_STRING"},
	{"name": "stock", "number": 3, "type": "TYPE_MESSAGE", "typeName": ".shop.Item.StockEntry", "label": "LABEL_REPEATED"},
	{"name": "extra", "number": 4, "type": "TYPE_MESSAGE", "typeName": ".google.protobuf.Any"}],
	"nestedType": [{"name": "StockEntry", "options": {"mapEntry": true}, "field": [
		{"name": "key", "number": 1, "type": "TYPE_STRING"}, {"name": "value", "number": 2, "type": "TYPE_INT32"}]}]}],
"service": [{"name": "Shop", "method": [
	{"name": "Get", "inputType": ".shop.Item", "outputType": ".shop.Item"},
	{"name": "List", "inputType": ".shop.Item", "outputType": ".shop.Item", "serverStreaming": true},
	{"name": "Put", "inputType": ".shop.Item", "outputType": ".shop.Item", "clientStreaming": true},
	{"name": "Chat", "inputType": ".shop.Item", "outputType": ".shop.Item", "clientStreaming": true, "serverStreaming": true}]}]}`

var shopFile = sync.OnceValue(func() protoreflect.FileDescriptor {
	var source descriptorpb.FileDescriptorProto
	parseErr := protojson.Unmarshal([]byte(shopProto), &source)
	file, err := protodesc.NewFile(&source, protoregistry.GlobalFiles)
	if err := errors.Join(parseErr, err, protoregistry.GlobalFiles.RegisterFile(file)); err != nil {
		panic(err)
	}
	return file
})

func newItem() *dynamicpb.Message { return dynamicpb.NewMessage(shopFile().Messages().Get(0)) }

func field(item *dynamicpb.Message, name protoreflect.Name) protoreflect.Value {
	return item.Get(item.Descriptor().Fields().ByName(name))
}

// shop is a grpc-go server that repeats what it is sent.
type shop struct {
	url    string
	change func(*dynamicpb.Message) // of each reply

	mu   sync.Mutex
	seen []string
}

// handle takes an id of up to 16 in Get for the code to fail with. List answers as often as the id says, or for ever.
func (s *shop) handle(method string) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) error {
		sent, _ := metadata.FromIncomingContext(stream.Context())
		if len(sent["compress"]) > 0 {
			if err := grpc.SetSendCompressor(stream.Context(), "gzip"); err != nil {
				return err
			}
		}
		var ids []int64
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.seen = append(s.seen, fmt.Sprint(method, ids, sent["authorization"]))
		}()
		for {
			item := newItem()
			if err := stream.RecvMsg(item); errors.Is(err, io.EOF) && method == "Put" {
				return stream.SendMsg(item)
			} else if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			id := field(item, "id").Int()
			ids = append(ids, id)
			if method == "Get" && id > 0 && id <= 16 {
				return status.Error(codes.Code(id), "100% gone")
			}
			if s.change != nil {
				s.change(item)
			}
			for n := map[string]int64{"Get": 1, "Chat": 1, "List": id}[method]; n != 0; n-- {
				if err := stream.SendMsg(item); err != nil {
					return err
				}
			}
			if method == "Get" || method == "List" {
				return nil
			}
		}
	}
}

func withV1(s *grpc.Server) { grpcreflection.RegisterV1(s) }

func withV1Alpha(s *grpc.Server) {
	v1alpha.RegisterServerReflectionServer(s, grpcreflection.NewServer(grpcreflection.ServerOptions{Services: s}))
}

func withNoReflection(*grpc.Server) {}

func (s *shop) start(t testing.TB, register func(*grpc.Server), options ...grpc.ServerOption) *shop {
	t.Helper()
	service := &grpc.ServiceDesc{ServiceName: "shop.Shop", HandlerType: (*any)(nil)}
	for methods, i := shopFile().Services().Get(0).Methods(), 0; i < methods.Len(); i++ {
		m := methods.Get(i)
		service.Streams = append(service.Streams, grpc.StreamDesc{
			StreamName: string(m.Name()), Handler: s.handle(string(m.Name())), ClientStreams: m.IsStreamingClient(), ServerStreams: m.IsStreamingServer(),
		})
	}
	server := grpc.NewServer(options...)
	server.RegisterService(service, s)
	register(server)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	s.url = "grpc://" + listener.Addr().String()
	return s
}

func withTLS(t *testing.T) (grpc.ServerOption, *tls.Config) {
	lender := httptest.NewTLSServer(nil)
	t.Cleanup(lender.Close)
	roots := lender.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	return grpc.Creds(credentials.NewServerTLSFromCert(&lender.TLS.Certificates[0])), &tls.Config{RootCAs: roots}
}

func options(t testing.TB, targets ...traffic.Target) load.Options {
	t.Helper()
	source, err := traffic.NewSource(targets, nil)
	codec, codecErr := New("", 0)
	if err != nil || codecErr != nil {
		t.Fatal(err, codecErr)
	}
	return load.Options{Source: source, GRPC: codec, Connections: 2, Requests: 4, Transport: load.Transport{Timeout: time.Minute}}
}

func target(url, body string) traffic.Target {
	return traffic.Target{Method: "GET", URL: url, Body: []byte(body), Header: http.Header{"Authorization": {"Key n{{counter}}"}}}
}

func run(t testing.TB, o load.Options) *result.Load {
	t.Helper()
	if _, err := o.Prepare(t.Context()); err != nil {
		t.Fatal(err)
	}
	return load.Run(t.Context(), o)
}

func writeProtoset(t *testing.T, files ...protoreflect.FileDescriptor) string {
	var set descriptorpb.FileDescriptorSet
	for _, file := range files {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	path := filepath.Join(t.TempDir(), "shop.protoset")
	content, err := proto.Marshal(&set)
	if err := errors.Join(err, os.WriteFile(path, content, 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryShapeOfCallByEverySchema(t *testing.T) {
	secure, trusting := withTLS(t)
	for name, register := range map[string]func(*grpc.Server){"v1": withV1, "v1alpha": withV1Alpha, "protoset": withNoReflection, "tls": withV1} {
		s := new(shop)
		if name == "tls" {
			s.url = strings.Replace(s.start(t, register, secure).url, "grpc", "grpcs", 1)
		} else {
			s.start(t, register)
		}
		o := options(t,
			target(s.url+"/shop.Shop/Get", "\ufeff"+`{"id": 10{{counter}}, "itemName": "{{uuid}}"}`),
			target(s.url+"/shop.Shop.List", `{"id": 3}`),
			target(s.url+"/shop.Shop/Put", `[{"id": 1}, {"id": {{counter}}}]`),
			target(s.url+"/shop.Shop/Chat", "{\"id\": 5}\r\n{\"id\": 6}\r\n"))
		o.TLS = trusting
		if name == "protoset" {
			var err error
			if o.GRPC, err = New(writeProtoset(t, shopFile(), anypb.File_google_protobuf_any_proto), 0); err != nil {
				t.Fatal(err)
			}
		}
		r := run(t, o)
		slices.Sort(s.seen)
		want := []string{"Chat[5 6] [Key n4]", "Get[101] [Key n1]", "List[3] [Key n2]", "Put[1 3] [Key n3]"}
		if r.Errors != 0 || r.Statuses["OK"] != 4 || !slices.Equal(s.seen, want) {
			t.Errorf("%s: the server saw %q of %+v", name, s.seen, r)
		}
		if !slices.ContainsFunc(r.Routes, func(route result.LoadRoute) bool { return route.Route == "/shop.Shop/List" && route.Requests == 1 }) {
			t.Errorf("%s: the routes are %+v", name, r.Routes)
		}
	}
}

func TestAStatusOtherThanOKIsAnErrorByName(t *testing.T) {
	o := options(t, target(new(shop).start(t, withV1).url+"/shop.Shop/Get", `{"id": {{counter}}}`))
	o.Requests = 20
	r := run(t, o)
	if r.Errors != 16 || r.Statuses["OK"] != 4 || len(r.ErrorKinds) != 16 || r.Messages["NOT_FOUND"] != "100% gone" || r.Routes[0].Errors != 16 {
		t.Errorf("got %+v", r)
	}
	for code := range codes.Code(17) {
		var named codes.Code
		if name := load.StatusName(load.GRPCStatus(int(code))); named.UnmarshalJSON([]byte(`"`+name+`"`)) != nil || named != code {
			t.Errorf("%v is named %s", code, name)
		}
	}
	if text := r.MostlyErrors(); !strings.Contains(text, "mostly status ABORTED") || load.ServerErrors(r) != 9 {
		t.Errorf("%d of the server's: %s", load.ServerErrors(r), text)
	}
}

func TestAStreamWithNoEnd(t *testing.T) {
	o := options(t, target(new(shop).start(t, withV1).url+"/shop.Shop/List", `{"id": -1}`))
	o.GRPC, _ = New("", 3)
	const size = prefixSize + 11 // a negative number takes ten bytes
	if r := run(t, o); r.Statuses["OK"] != 4 || r.BytesReceived != 4*3*size {
		t.Errorf("with a limit: %+v", r)
	}
	o.GRPC, _ = New("", 0)
	if _, err := o.Prepare(t.Context()); err != nil {
		t.Fatal(err)
	}
	o.Requests, o.Timeout = 1, 30*time.Millisecond
	if r := load.Run(t.Context(), o); r.ErrorKinds[result.ErrorTimeout] != 1 {
		t.Errorf("with none: %+v", r)
	}
}

func TestMistakesAreExplainedBeforeTheLoad(t *testing.T) {
	url := new(shop).start(t, withV1).url
	secure, _ := withTLS(t)
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	guard := grpc.StreamInterceptor(func(any, grpc.ServerStream, *grpc.StreamServerInfo, grpc.StreamHandler) error {
		return status.Error(codes.Unauthenticated, "who?")
	})
	for _, c := range [][3]string{
		{url, "", "names no gRPC method|/shop.Shop/Chat\n/shop.Shop/Get"},
		{url + "/shop.Shop/Gett", "", "did you mean /shop.Shop/Get?"},
		{url + "/shop.Shop/Get", `{"name": 1}`, `unknown field "name"|has the fields id, item_name, stock and extra`},
		{url + "/shop.Shop/Get", `{"id": "hushed words"}`, "does not fit its message|field id"},
		{url + "/shop.Shop/Get", `{"stock": "hushed words"}`, "does not fit its message"},
		{url + "/shop.Shop/Get", `{"id": 1`, "is not JSON"},
		{url + "/shop.Shop/Get", `[{}, {}]`, "takes one message, and the body has 2"},
		{new(shop).start(t, withNoReflection).url + "/shop.Shop/Get", "", "has no gRPC reflection|--protoset"},
		{new(shop).start(t, withV1, guard).url + "/shop.Shop/Get", "", "UNAUTHENTICATED|who?|--bearer"},
		{new(shop).start(t, withV1, secure).url + "/shop.Shop/Get", "", "grpcs://"},
		{strings.Replace(plain.URL, "http", "grpc", 1) + "/shop.Shop/Get", "", "speaks only HTTP/1"},
	} {
		o := options(t, target(c[0], c[1]))
		_, err := o.Prepare(t.Context())
		if err == nil {
			t.Fatalf("%q: no error", c)
		}
		text := fmt.Sprint(*fault.From(err))
		if strings.Contains(text, "hushed") || slices.ContainsFunc(strings.Split(c[2], "|"), func(want string) bool { return !strings.Contains(text, want) }) {
			t.Errorf("%q: got %s", c, text)
		}
	}
	source := filepath.Join(t.TempDir(), "shop.proto")
	if err := os.WriteFile(source, []byte("syntax = \"proto3\";\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{source: "is not a descriptor set", writeProtoset(t, shopFile()): "lacks google/protobuf/any.proto"} {
		if _, err := New(path, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestHTTP1ToAGRPCPortSaysWhatToDo(t *testing.T) {
	secure, trusting := withTLS(t)
	for _, url := range []string{
		strings.Replace(new(shop).start(t, withV1).url, "grpc", "http", 1),
		strings.Replace(new(shop).start(t, withV1, secure).url, "grpc", "https", 1),
	} {
		o := options(t, target(url, ""))
		o.TLS = trusting
		if err := run(t, o).Err(); err == nil || !strings.Contains(fault.From(err).Remedy, "grpc://") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestALogInByGRPC(t *testing.T) {
	s := new(shop).start(t, withV1)
	login, err := traffic.NewLogin([]traffic.Step{{
		Target: traffic.Target{Method: "POST", URL: s.url + "/shop.Shop/Get", Body: []byte(`{"item_name": "k3pt-by-a-call"}`)},
		Keep:   map[string]string{"token": "json:item_name"},
	}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	o := options(t)
	o.Requests = 1
	o.Source, err = traffic.NewSourceAfter(login, []traffic.Target{{URL: s.url + "/shop.Shop/Get", Header: http.Header{"Authorization": {"{{login.token}}"}}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if r := run(t, o); r.Errors != 0 || !slices.Contains(s.seen, "Get[0] [k3pt-by-a-call]") {
		t.Errorf("the server saw %q of %+v", s.seen, r)
	}
}

func TestRepliesAreComparedAsMessages(t *testing.T) {
	extra, err := anypb.New(durationpb.New(time.Second)) // whose file shop.proto does not import
	if err != nil {
		t.Fatal(err)
	}
	body := `{"id": 17, "stock": {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6, "g": 7, "h": 8, "i": 9}, "extra": ` + protojson.Format(extra) + "}"
	// The builds take turns on one address, as they do under verify.
	s := new(shop)
	var mu sync.Mutex
	var change func(*dynamicpb.Message)
	s.change = func(item *dynamicpb.Message) {
		mu.Lock()
		defer mu.Unlock()
		change(item)
	}
	s.start(t, withV1)
	compressed := target(s.url+"/shop.Shop/List", body)
	compressed.Header.Set("Compress", "yes")
	o := options(t, target(s.url+"/shop.Shop/Get", body), compressed)
	if _, err := o.Prepare(t.Context()); err != nil {
		t.Fatal(err)
	}
	client := o.NewClient(1)
	defer client.Close()
	build := func(with func(*dynamicpb.Message)) (runs [][]replies.Exchange) {
		mu.Lock()
		change = with
		mu.Unlock()
		var exchanges []replies.Exchange
		for i, r := range o.Source.Requests {
			e := o.Source.Entry(int64(i))
			exchanges = append(exchanges, replies.Exchange{Request: e, Reply: replies.Fetch(t.Context(), client, r, e, 1<<20)})
		}
		return [][]replies.Exchange{exchanges}
	}
	unchanged := func(*dynamicpb.Message) {}
	old := append(build(unchanged), build(unchanged)...)
	if v := replies.CompareRuns(old, build(unchanged)); v != (replies.Likeness{Compared: 2}) {
		t.Errorf("maps in another order: %+v", v)
	}
	for want, with := range map[string]func(*dynamicpb.Message){
		`body.stock.c: old "3", new "4"`: func(item *dynamicpb.Message) {
			field(item, "stock").Map().Set(protoreflect.ValueOfString("c").MapKey(), protoreflect.ValueOfInt32(4))
		},
		`body.id: old "17", new "0"`: func(item *dynamicpb.Message) { item.Clear(item.Descriptor().Fields().ByName("id")) },
		"differs in its body": func(item *dynamicpb.Message) {
			item.SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
		},
	} {
		if v := replies.CompareRuns(old, build(with)); !strings.Contains(v.Difference, want) {
			t.Errorf("got %+v, want %s", v, want)
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add(appendFrame(appendFrame(nil, []byte("\x08\x01")), []byte("\x22\x02\x0a\x00")), "0")
	f.Add([]byte("\x01\xff\xff\xff\xff"), "99")
	k := &call{method: shopFile().Services().Get(0).Methods().Get(0), schema: &schema{}}
	f.Fuzz(func(t *testing.T, body []byte, code string) {
		response := &http.Response{
			StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/grpc"}, "Grpc-Encoding": {"gzip"}},
			Trailer: http.Header{"Grpc-Status": {code}}, Body: io.NopCloser(strings.NewReader(string(body))),
		}
		o, err := k.decodeOne(response, io.Discard)
		if err == nil && (o.Received != int64(len(body)) || o.Status < load.GRPCStatus(0)) {
			t.Errorf("%d bytes gave %+v", len(body), o)
		}
		fields(body, answerFiles)
	})
}

// BenchmarkCalls reports the calls a second of a generator and a server that share this process.
func BenchmarkCalls(b *testing.B) {
	o := options(b, target(new(shop).start(b, withV1).url+"/shop.Shop/Get", `{"id": 10{{counter}}}`))
	o.Requests, o.Connections = int64(b.N), 16
	b.ReportMetric(run(b, o).Rate, "calls/s")
}
