package hook

// These stand in for databases and servers. Their methods take types that this package cannot import, so the
// guard's file in each library package declares the interface.
var (
	SQL  any // for database/sql
	HTTP any // for the client of net/http
	Net  any // for other uses of net.Conn
)
