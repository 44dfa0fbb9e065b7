package guard

import "whet.example/whet/internal/toolchain/patch"

// This leads the client of net/http to inside/httpreplay. Without that package, its dials are refused like any other.
func init() {
	patches = append(patches, patch.Package{Path: "net/http", Inserts: []patch.Insert{
		{Func: "Transport.RoundTrip", Code: `if hook.HTTP != nil && $0 != nil { return hook.HTTP.(whetReplay).RoundTrip($1, $real) }`},
	}, Files: map[string]string{"whet.go": `package http

// whetReplay is what package httpreplay puts in hook.HTTP.
type whetReplay interface {
	RoundTrip(req *Request, real func(*Request) (*Response, error)) (*Response, error)
}
`}})
}
