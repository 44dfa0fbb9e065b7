package requests

import (
	"regexp"

	"whet.example/whet/internal/toolchain/patch"
)

// This file has the hooks in servers, where a request begins and gets its status.

// begin returns an insert that makes each call of a function with no results one request.
func begin(fn, method, path string) patch.Insert {
	return patch.Insert{
		Func: fn, Last: "whetReturned = true",
		Code: "whetReturned := false; if whethook.On() { defer whethook.Begin(" + method + ", " + path + ").End(&whetReturned) }",
	}
}

// watch returns an insert that sees a panic pass through a function with no results.
func watch(fn string) patch.Insert {
	return patch.Insert{Func: fn, Code: "whetDone := !whethook.On(); defer whethook.Watch(&whetDone)", Last: "whetDone = true"}
}

// status returns an insert for a method that takes a reply's status. A call after the first has no effect on the reply.
func status(fn string) patch.Insert {
	return patch.Insert{Func: fn, Code: "if !$0.wroteHeader { whethook.Status($1) }"}
}

func optional(in patch.Insert) patch.Insert {
	in.Optional = true
	return in
}

// rewrite returns a change to the text that matches a regular expression.
func rewrite(pattern, with string) []patch.Rewrite {
	return []patch.Rewrite{{Pattern: regexp.MustCompile(pattern), With: with}}
}

func init() {
	const ofHTTP, ofHTTP2 = "the routes of net/http", "the errors of HTTP/2 requests"
	libraries = append(libraries,
		library{lost: ofHTTP, serves: true, patch: patch.Package{Path: "net/http", Until: "go1.27", Inserts: []patch.Insert{
			begin("serverHandler.ServeHTTP", "$2.Method", "$2.URL.Path"), status("response.WriteHeader"), watch("HandlerFunc.ServeHTTP"),
		}}},
		library{lost: ofHTTP, serves: true, patch: patch.Package{Path: "net/http", Since: "go1.28", Inserts: []patch.Insert{
			begin("Server.serveHTTP", "$2.Method", "$2.URL.Path"), status("response.WriteHeader"), watch("HandlerFunc.ServeHTTP"),
		}}},
		// The tag nethttpomithttp2 leaves this function's file out of the build, and the insert with it.
		library{lost: ofHTTP2, patch: patch.Package{Path: "net/http", Until: "go1.26", Inserts: []patch.Insert{
			status("http2responseWriterState.writeHeader"),
		}}},
		// Since Go 1.27: net/http/internal/http2.
		library{lost: ofHTTP2, patch: patch.Package{Path: "net/http/internal/http2", Inserts: []patch.Insert{
			status("responseWriterState.writeHeader"),
		}}},
		// This server calls a handler by itself, as h2c has it do.
		library{lost: "the routes of HTTP/2 without TLS", serves: true, patch: patch.Package{Path: "golang.org/x/net/http2", Inserts: []patch.Insert{
			begin("serverConn.runHandler", "$2.Method", "$2.URL.Path"), status("responseWriterState.writeHeader"),
		}}},
		library{lost: "the routes of fasthttp", serves: true, patch: patch.Package{
			Path: "github.com/valyala/fasthttp", Rewrites: rewrite(`\ts\.Handler\(ctx\)\n`, "\twhetServe(s, ctx)\n"),
			Files: map[string]string{"whet.go": fasthttpSource},
		}},
		library{lost: "the methods of gRPC", serves: true, patch: patch.Package{
			Path: "google.golang.org/grpc", Files: map[string]string{"whet.go": grpcSource}, Inserts: []patch.Insert{
				// It returns early on most paths, so End has to look at the stack for a panic.
				{Func: "Server.handleStream", Code: `if whethook.On() { defer whetBegin($2.Method()).End(new(bool)) }`},
				{Func: "Server.RegisterService", Code: `whetRegister($1)`},
				{Func: "chainUnaryServerInterceptors", Code: `defer whetWatchUnary($1)`},
				{Func: "chainStreamServerInterceptors", Code: `defer whetWatchStreams($1)`},
			},
		}},
		library{lost: "the errors of gRPC calls", patch: patch.Package{
			Path:     "google.golang.org/grpc/internal/transport",
			Rewrites: rewrite(`(func \(\w+ \*(http2Server|serverHandlerTransport)\) [wW]riteStatus\(\w+ \*\w+, (\w+) \*status\.Status\) error \{)`, "$1 whetStatus(uint32($3.Code()));"),
			Files:    map[string]string{"whet.go": "\nfunc whetStatus(code uint32) {\n\tif code != 0 {\n\t\twhethook.Current().Fail()\n\t}\n}\n"},
		}},
	)
}

const fasthttpSource = `
func whetServe(s *Server, ctx *RequestCtx) {
	if !whethook.On() {
		s.Handler(ctx)
		return
	}
	returned := false
	defer whethook.BeginBytes(ctx.Method(), ctx.Path()).End(&returned)
	s.Handler(ctx)
	if ctx.timeoutResponse != nil { // the handler still runs, and owns the response
		whethook.Current().Fail()
	} else {
		whethook.Status(ctx.Response.StatusCode())
	}
	returned = true
}
`

// grpcSource names only the methods that the server has, since a client can ask for any.
// It watches for panics beneath all interceptors, because one of those may recover.
const grpcSource = `
import (
	"context"
	"sync"
)

var whetMethods sync.Map

func whetRegister(service *ServiceDesc) {
	for _, method := range service.Methods {
		whetMethods.Store("/"+service.ServiceName+"/"+method.MethodName, true)
	}
	for _, stream := range service.Streams {
		whetMethods.Store("/"+service.ServiceName+"/"+stream.StreamName, true)
	}
}

func whetBegin(method string) *whethook.Request {
	r := whethook.Begin("", "")
	if _, known := whetMethods.Load(method); known {
		r.Name(method, "")
	}
	return r
}

func whetWatchUnary(s *Server) {
	intercept := s.opts.unaryInt
	if intercept == nil {
		return
	}
	s.opts.unaryInt = func(ctx context.Context, req any, info *UnaryServerInfo, handler UnaryHandler) (any, error) {
		if !whethook.On() {
			return intercept(ctx, req, info, handler)
		}
		return intercept(ctx, req, info, func(ctx context.Context, req any) (any, error) {
			returned := false
			defer whethook.Watch(&returned)
			reply, err := handler(ctx, req)
			returned = true
			return reply, err
		})
	}
}

func whetWatchStreams(s *Server) {
	intercept := s.opts.streamInt
	if intercept == nil {
		return
	}
	s.opts.streamInt = func(srv any, stream ServerStream, info *StreamServerInfo, handler StreamHandler) error {
		if !whethook.On() {
			return intercept(srv, stream, info, handler)
		}
		return intercept(srv, stream, info, func(srv any, stream ServerStream) error {
			defer whethook.Watch(new(bool))
			return handler(srv, stream)
		})
	}
}
`
