package harm

import (
	"go/types"
	"slices"
	"strings"
)

// The standard library is judged by what it is known to do, and is harmful unless listed.

// computing lists the packages, each with those beneath it, that only compute, or that reach the
// outside only through values that their caller passes in.
var computing = []string{
	"bufio", "bytes", "cmp", "compress", "container", "context", "encoding", "errors", "fmt", "hash", "html", "image", "index", "iter",
	"maps", "math", "regexp", "slices", "sort", "strconv", "strings", "sync", "time", "unicode", "unique", "unsafe", "reflect",
	"crypto/aes", "crypto/cipher", "crypto/hmac", "crypto/md5", "crypto/sha1", "crypto/sha256", "crypto/sha512", "crypto/subtle",
	"go/ast", "go/scanner", "go/token", "net/netip", "net/url", "text/scanner", "text/tabwriter",
}

// computingAlone lists such packages whose subpackages are not.
var computingAlone = []string{"io", "log", "path"}

// exceptions are the parts of those packages that call methods by name, open files, or run code
// that an initializer has registered.
var exceptions = []string{
	"html/template.", "reflect.Value.Call", "reflect.Value.CallSlice", "reflect.Value.Method", "reflect.Value.MethodByName", "time.LoadLocation",
	"image.Decode", "image.DecodeConfig", "encoding/gob.Decoder.",
}

// known lists the harmless parts of other packages. An entry that ends in a dot covers a type's methods.
var known = strings.Fields(`
	io/ioutil.Discard io/ioutil.NopCloser io/ioutil.ReadAll
	net.CIDRMask net.HardwareAddr. net.IP. net.IPMask. net.IPNet. net.IPv4 net.JoinHostPort net.ParseCIDR net.ParseIP net.ParseMAC net.SplitHostPort
	net/http.CanonicalHeaderKey net/http.Cookie. net/http.DetectContentType net/http.Error net/http.HandlerFunc. net/http.Header.
	net/http.NewRequest net/http.NewRequestWithContext net/http.NoBody net/http.NotFound net/http.NotFoundHandler net/http.ParseTime
	net/http.Redirect net/http.SetCookie net/http.StatusText
	net/http.Request.BasicAuth net/http.Request.Clone net/http.Request.Context net/http.Request.Cookie net/http.Request.Cookies
	net/http.Request.ParseForm net/http.Request.PathValue net/http.Request.Referer net/http.Request.UserAgent net/http.Request.WithContext
	net/textproto.CanonicalMIMEHeaderKey net/textproto.MIMEHeader. net/textproto.TrimString
	os.Expand os.ExpandEnv os.Getenv os.IsExist os.IsNotExist os.LookupEnv os.Stderr os.Stdout os.File.Close os.File.Read os.File.ReadFrom os.File.Write os.File.WriteString os.File.WriteTo
	path/filepath.Base path/filepath.Clean path/filepath.Dir path/filepath.Ext path/filepath.FromSlash path/filepath.IsAbs
	path/filepath.Join path/filepath.Match path/filepath.Rel path/filepath.Split path/filepath.ToSlash
	runtime.GOMAXPROCS runtime.Gosched runtime.KeepAlive runtime.NumCPU
`) // Nothing harmless opens a file, so the only ones to write to are standard output and error.

// describing are the methods that, on any standard type, only describe the value.
var describing = []string{"String", "Error", "GoString", "Format", "Unwrap", "Is", "As"}

// standardName spells a standard function, method or variable as the lists do.
func standardName(obj types.Object) string {
	if receiver := receiverOf(obj); receiver != nil {
		return obj.Pkg().Path() + "." + receiver.Obj().Name() + "." + obj.Name()
	}
	return obj.Pkg().Path() + "." + obj.Name()
}

func isComputing(pkg string) bool {
	return slices.Contains(computingAlone, pkg) || slices.ContainsFunc(computing, func(p string) bool { return pkg == p || strings.HasPrefix(pkg, p+"/") })
}

func harmless(obj types.Object) bool {
	name := standardName(obj)
	listed := func(entry string) bool {
		return name == entry || (strings.HasSuffix(entry, ".") && strings.HasPrefix(name, entry))
	}
	if _, isVar := obj.(*types.Var); isVar && strings.HasPrefix(obj.Name(), "Err") {
		return true
	}
	if receiverOf(obj) != nil && (slices.Contains(describing, obj.Name()) || slices.Contains(encoding, obj.Name())) {
		return true
	}
	return slices.ContainsFunc(known, listed) || (isComputing(obj.Pkg().Path()) && !slices.ContainsFunc(exceptions, listed))
}

// The methods that the standard library looks for on the values that it is given. A test holds
// encoding to the interfaces that the encoding packages declare.
var (
	streaming = []string{"WriteTo", "ReadFrom", "WriteString", "WriteByte", "ReadByte", "ReadRune", "Flush", "Close"}
	encoding  = []string{
		"MarshalJSON", "UnmarshalJSON", "MarshalText", "UnmarshalText", "AppendText", "MarshalBinary", "UnmarshalBinary", "IsZero",
		"MarshalJSONTo", "UnmarshalJSONFrom", "AppendBinary", "MarshalXML", "UnmarshalXML", "MarshalXMLAttr", "UnmarshalXMLAttr", "GobEncode", "GobDecode",
	}
)
