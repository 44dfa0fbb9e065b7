package requests

import "whet.example/whet/internal/toolchain/patch"

// This file has the hooks in routers, which give a request its pattern. Each takes the pattern from
// what the service registered. Some routers' own accessors give the request's path when nothing matched.

func init() {
	router := func(name, path, source string, rewrites []patch.Rewrite, inserts ...patch.Insert) {
		p := patch.Package{Path: path, Inserts: inserts, Rewrites: rewrites, Files: map[string]string{"whet_router.go": source}}
		libraries = append(libraries, library{lost: "the patterns of " + name, routes: true, patch: p})
	}
	// A module for Go 1.21 or earlier gets serveMux121.
	router("ServeMux", "net/http", serveMuxSource, rewrite(`( = mux\.findHandler\(r\))\n`, "$1; whetName(r)\n"),
		watch("ServeMux.ServeHTTP"),
		optional(patch.Insert{Func: "serveMux121.handler", Code: `if whethook.On() { defer whetNameOld(&$r2, $2) }`}))
	router("chi", "github.com/go-chi/chi/vN", chiSource, rewrite(`(\.FindRoute\(rctx, method, routePath\); h != nil \{)`, "$1 whetName(rctx, r);"))
	router("gin", "github.com/gin-gonic/gin", ginSource, nil,
		patch.Insert{Func: "Context.Next", Code: `if $0.index < 0 && whethook.On() { whetName($0) }`}, watch("Context.Next"))
	router("echo", "github.com/labstack/echo/v4", echo4Source,
		rewrite(`(\t\th := (handler|applyMiddleware\(handler, middlewares?\.\.\.\)))\n`, "$1; if whethook.On() { whetName(path, c); defer whethook.Watch(new(bool)) }\n"),
		// This gives the file its import.
		patch.Insert{Func: "Echo.add", Code: `_ = whethook.On`})
	router("echo", "github.com/labstack/echo/v5", echo5Source,
		rewrite(`(\th := applyMiddleware\(route\.Handler, route\.Middlewares\.\.\.\))\n`, "$1; h = whetNamed(route.Path, h)\n"))
	router("gorilla/mux", "github.com/gorilla/mux", gorillaSource, rewrite(`(\thandler = match\.Handler)\n`, "$1; whetName(match.Route, req)\n"),
		watch("Router.ServeHTTP"))
	router("httprouter", "github.com/julienschmidt/httprouter", httprouterSource, nil,
		patch.Insert{Func: "Router.Handle", Code: `if $3 != nil { $3 = whetNamed($2, $3) }`})
	const watchNext = `if whethook.On() { defer whethook.Watch(new(bool)) }`
	router("fiber", "github.com/gofiber/fiber/vN", fiberSource, rewrite(`\broute\.Handlers\[0\]\(c\)`, "whetName(route).Handlers[0](c)"),
		optional(patch.Insert{Func: "Ctx.Next", Code: watchNext}), optional(patch.Insert{Func: "DefaultCtx.Next", Code: watchNext}))
}

const serveMuxSource = `
func whetName(r *Request) {
	if r.pat != nil && whethook.On() {
		whethook.Current().Name(r.pat.str, r.URL.Path)
	}
}

func whetNameOld(pattern *string, path string) { whethook.Current().Name(*pattern, path) }
`

const chiSource = `
import "net/http"

func whetName(rctx *Context, r *http.Request) {
	if whethook.On() {
		whethook.Current().NameMounted(rctx.RoutePatterns, r.URL.Path)
	}
}
`

const ginSource = `
func whetName(c *Context) {
	if c.Request != nil && c.Request.URL != nil {
		whethook.Current().Name(c.fullPath, c.Request.URL.Path)
	}
}
`

const echo4Source = `
func whetName(pattern string, c Context) {
	if r := c.Request(); r != nil && r.URL != nil {
		whethook.Current().Name(pattern, r.URL.Path)
	}
}
`

const echo5Source = `
func whetNamed(pattern string, h HandlerFunc) HandlerFunc {
	return func(c *Context) error {
		returned := !whethook.On()
		defer whethook.Watch(&returned)
		if r := c.Request(); !returned && r != nil && r.URL != nil {
			whethook.Current().Name(pattern, r.URL.Path)
		}
		err := h(c)
		returned = true
		return err
	}
}
`

const gorillaSource = `
import "net/http"

func whetName(route *Route, r *http.Request) {
	if route != nil && route.regexp.path != nil && whethook.On() {
		whethook.Current().Name(route.regexp.path.template, r.URL.Path)
	}
}
`

const httprouterSource = `
import "net/http"

func whetNamed(pattern string, handle Handle) Handle {
	return func(w http.ResponseWriter, r *http.Request, params Params) {
		returned := !whethook.On()
		defer whethook.Watch(&returned)
		if !returned && r != nil && r.URL != nil {
			whethook.Current().Name(pattern, r.URL.Path)
		}
		handle(w, r, params)
		returned = true
	}
}
`

const fiberSource = `
func whetName(route *Route) *Route {
	if !route.use && whethook.On() {
		whethook.Current().Name(route.Path, "")
	}
	return route
}
`
