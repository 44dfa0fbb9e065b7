package requests

import "whet.example/whet/internal/toolchain/patch"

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

func init() {
	libraries = append(libraries, library{lost: "the routes of net/http", serves: true, patch: patch.Package{Path: "net/http", Inserts: []patch.Insert{
		begin("serverHandler.ServeHTTP", "$2.Method", "$2.URL.Path"),
		watch("HandlerFunc.ServeHTTP"),
	}}})
}
