package unclosed

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// Kind is a sort of thing that has to be released.
type Kind struct {
	Noun string
	// Types are those of its values, without a major version in the path.
	Types []string
	// Methods release it, and the first is the one to add. With none, the value is a function that does so.
	Methods []string
	// Field, if set, is the part of it that has those methods.
	Field string
	// Allocators are the functions beneath which its memory is allocated.
	Allocators []string
	// Pooled is set if it keeps a database connection from its pool.
	Pooled bool
	// Keeps says what stays in use until it is released.
	Keeps string
}

const keepsConnection = "a database connection"

var database = []string{"database/sql.", "github.com/jackc/"}

// The kinds.
var (
	Body = &Kind{
		Noun: "response body", Types: []string{"net/http.Response"}, Methods: []string{"Close"}, Field: "Body",
		Allocators: []string{"net/http.(*Client).", "net/http.(*Transport)."}, Keeps: "a connection and its goroutines",
	}
	Rows = &Kind{
		Noun: "result set", Types: []string{"database/sql.Rows", "github.com/jmoiron/sqlx.Rows", "github.com/jackc/pgx.Rows"}, Methods: []string{"Close"},
		Allocators: database, Pooled: true, Keeps: keepsConnection,
	}
	row = &Kind{Noun: "row", Types: []string{"database/sql.Row"}, Methods: []string{"Scan"}, Allocators: database, Pooled: true, Keeps: keepsConnection}
	Tx  = &Kind{
		Noun: "transaction", Types: []string{"database/sql.Tx", "github.com/jmoiron/sqlx.Tx", "github.com/jackc/pgx.Tx", "github.com/uptrace/bun.Tx"},
		Methods: []string{"Rollback", "Commit"}, Allocators: database, Pooled: true, Keeps: keepsConnection,
	}
	conn = &Kind{
		Noun: "database connection", Types: []string{"database/sql.Conn", "github.com/jmoiron/sqlx.Conn", "github.com/jackc/pgx/pgxpool.Conn"},
		Methods: []string{"Close", "Release", "Hijack"}, Allocators: database, Pooled: true, Keeps: keepsConnection,
	}
	stmt = &Kind{
		Noun: "prepared statement", Types: []string{"database/sql.Stmt", "github.com/jmoiron/sqlx.Stmt", "github.com/jmoiron/sqlx.NamedStmt"}, Methods: []string{"Close"},
		Allocators: database, Keeps: "memory here and in the database",
	}
	DB = &Kind{
		Noun: "database handle", Types: []string{"database/sql.DB", "github.com/jmoiron/sqlx.DB"}, Methods: []string{"Close"},
		Allocators: []string{"database/sql.Open"}, Keeps: "its connections and a goroutine",
	}
	File = &Kind{
		Noun: "file", Types: []string{"os.File"}, Methods: []string{"Close"}, Allocators: []string{"os.OpenFile"},
		Keeps: "a descriptor, until the collector happens to find it",
	}
	Socket = &Kind{
		Noun: "connection", Types: []string{"net.Conn", "net.TCPConn", "net.UDPConn", "net.UnixConn", "crypto/tls.Conn"}, Methods: []string{"Close"},
		Allocators: []string{"net."}, Keeps: "a socket, until the collector happens to find it",
	}
	Client = &Kind{
		Noun: "gRPC connection", Types: []string{"google.golang.org/grpc.ClientConn"}, Methods: []string{"Close"},
		Allocators: []string{"google.golang.org/grpc.NewClient", "google.golang.org/grpc.Dial"}, Keeps: "a socket and several goroutines",
	}
	ticker = &Kind{
		Noun: "ticker", Types: []string{"time.Ticker"}, Methods: []string{"Stop"}, Allocators: []string{"time.NewTicker"},
		Keeps: "a running timer, in a module for Go 1.22 or earlier",
	}
	Context = &Kind{
		Noun: "context", Types: []string{"context.CancelFunc", "context.CancelCauseFunc"}, Allocators: []string{"context."},
		Keeps: "its place in its parent, and its timer if it has one",
	}
)

// Kinds lists them all.
var Kinds = []*Kind{Body, Rows, row, Tx, conn, stmt, DB, File, Socket, Client, ticker, Context}

// Pooled lists the kinds that keep a database connection.
var Pooled = slices.DeleteFunc(slices.Clone(Kinds), func(k *Kind) bool { return !k.Pooled })

// Transactors are the names under which libraries run a function inside a transaction.
var Transactors = []string{"Transaction", "RunInTx", "BeginFunc", "BeginTxFunc", "AcquireFunc"}

var majorVersion = regexp.MustCompile(`/v\d+`)

func kindOf(t types.Type) *Kind {
	name := paths.TypeName(t)
	if strings.Contains(name, "/v") {
		name = majorVersion.ReplaceAllString(name, "")
	}
	if i := slices.IndexFunc(Kinds, func(k *Kind) bool { return slices.Contains(k.Types, name) }); i >= 0 {
		return Kinds[i]
	}
	return nil
}

// borrowed are calls whose result is released by someone else, or needs no release.
var borrowed = []string{
	"(*net/http/httptest.ResponseRecorder).Result", "net/http.ReadResponse", "os.NewFile", "(*database/sql.Tx).Prepare", "(*database/sql.Tx).Stmt",
	"(*database/sql.Tx).Query", "crypto/tls.Client", "crypto/tls.Server", "(*crypto/tls.Conn).NetConn", "(*gorm.io/gorm.DB).DB",
	"net/http.Head", "(*net/http.Client).Head",
}

// neverShared are the kinds that belong to one call. A function that returns any other may be a getter, unless it has a makerName.
var (
	neverShared = []*Kind{Body, Rows, row, Context}
	makerName   = regexp.MustCompile(`(?i)open|create|new|dial|accept|listen|pipe|begin|prepare|acquire|connx|connect($|[^i])`)
)

func (k *Kind) isReleasedByName(method string) bool {
	return method == "Close" || slices.Contains(k.Methods, method)
}

// isReleasedIn reports whether a method of a wrapper, which may be nil, releases something of this kind.
func (k *Kind) isReleasedIn(method *paths.Body) bool {
	return method != nil && slices.ContainsFunc(paths.Each[*ast.CallExpr](method.Block), func(call *ast.CallExpr) bool {
		fun, ok := call.Fun.(*ast.SelectorExpr)
		return ok && (kindOf(method.TypeOf(fun)) == k || (kindOf(method.TypeOf(fun.X)) == k && k.isReleasedByName(fun.Sel.Name)))
	})
}

// made returns the kind that a call makes, and which of its results that is. The kind is nil if it makes none.
func (a *Analysis) made(b *paths.Body, call *ast.CallExpr) (kind *Kind, index int) {
	if b.Info.Types[call.Fun].IsType() || query.StartsWithAny(b.Callee(call), borrowed...) {
		return nil, 0
	}
	if b.Callee(call) == "(*gorm.io/gorm.DB).Begin" { // its transaction has the same type as its database
		return Tx, 0
	}
	results := []types.Type{b.TypeOf(call)}
	if tuple, ok := results[0].(*types.Tuple); ok {
		results = nil
		for v := range tuple.Variables() {
			results = append(results, v.Type())
		}
	}
	for i, t := range results {
		known := kindOf(t)
		if known == nil && !hasMethod(t, "Close") && !query.Is[*types.Signature](t.Underlying()) {
			continue
		}
		// The user's own function may only lend what it returns, or may return a resource inside a value of its own.
		if helper := b.Target(call.Fun); helper != nil {
			known = a.returnedBy(helper, i)
		} else if !slices.Contains(neverShared, known) && !makerName.MatchString(query.CalleeName(call)) && b.Callee(call) != "(*database/sql.DB).Conn" {
			continue
		}
		if known != nil {
			return known, i
		}
	}
	return nil, 0
}

func hasMethod(t types.Type, name string) bool {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	return query.Is[*types.Func](obj)
}

// returnedBy returns the kind of resource that a function makes and hands to its caller in one of its results, or nil.
func (a *Analysis) returnedBy(b *paths.Body, index int) *Kind {
	for _, r := range a.In(b) {
		if r.isReturnedIn(index) {
			return r.Kind
		}
	}
	return nil
}
