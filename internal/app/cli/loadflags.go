package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// loadFlags shape the requests that load, run and attach send.
type loadFlags struct {
	set *pflag.FlagSet

	url, ready, driver           string
	login, mix                   []string
	protoset                     string
	mostReplies                  int
	method, host, body, bodyFile string
	targets, csv                 string
	headers                      []string
	basic, bearer                string
	cacert, cert, key            string
	insecure, writes             bool
	buckets                      []time.Duration
	warmup                       time.Duration
	load.Options

	note func(format string, args ...any) // is told what a recording's load leaves out
	// headerFor chooses the headers of the load's requests to one origin, given those of the flags.
	headerFor func(origin *url.URL, header http.Header) http.Header
}

const (
	usualConnections = 16
	rateConnections  = 1000
	mostConnections  = 50000
	requestTimeout   = 10 * time.Second
)

// newLoadFlags makes the flags. A command that loads a service besides doing something else gets --load and --warmup too.
func newLoadFlags(besides bool, durationUsage string) *loadFlags {
	f := &loadFlags{set: pflag.NewFlagSet("load", pflag.ContinueOnError), note: term.NewProgress(os.Stderr).Note}
	f.headerFor = func(_ *url.URL, header http.Header) http.Header { return header }
	s := f.set
	s.SortFlags = false
	if besides {
		s.StringVar(&f.url, "load", "", "send requests to this `URL`; for gRPC, grpc://HOST:PORT/package.Service/Method")
		timeFlag(s, &f.warmup, "warmup", time.Second, "send load for this `time` before measuring")
	}
	s.VarP((*duration)(&f.Duration), "duration", "d", durationUsage)
	s.IntVarP(&f.Connections, "connections", "c", 0, "`number` of requests in flight; with --rate, the most (default 16; with --rate, 1000)")
	s.Int64VarP(&f.Requests, "requests", "n", 0, "send this `number` of requests")
	s.Var((*rate)(&f.Rate), "rate", "send this `number` a second, whether or not replies come; also 600/m")
	timeFlag(s, &f.Ramp, "ramp", 0, "raise the rate from zero over this `time`")
	s.StringVarP(&f.method, "method", "X", "", "the `method` (default GET, or POST with a body)")
	s.StringArrayVarP(&f.headers, "header", "H", nil, "a `header`, as 'Name: value'; may be repeated")
	s.StringVar(&f.host, "host", "", "the `name` in the Host header")
	s.StringVar(&f.body, "body", "", "the `text` of the body; for gRPC, the messages as JSON")
	s.StringVar(&f.bodyFile, "body-file", "", "a `file` that holds the body")
	s.StringVar(&f.targets, "targets", "", "a `file` of requests: vegeta's targets; or a recording, a HAR file or an access log, to send to the URL")
	s.BoolVar(&f.writes, "allow-writes", false, "send recorded or mirrored requests also if they may change state: any but GET, HEAD and OPTIONS")
	s.StringVar(&f.csv, "csv", "", "a `file` of values for {{csv.COLUMN}}")
	s.DurationSliceVar(&f.buckets, "buckets", nil, "count latencies up to these `times`, as in 10ms,20ms,30ms")
	s.Lookup("buckets").DefValue = ""
	s.BoolVar(&f.Close, "no-keep-alive", false, "open a connection for each request")
	s.IntVar(&f.Redirects, "redirects", 0, "follow up to this `number` of redirects")
	s.BoolVar(&f.HTTP2, "http2", false, "speak HTTP/2; with an http URL, h2c")
	s.StringVar(&f.basic, "basic", "", "credentials, as `user:password` or @FILE")
	s.StringVar(&f.bearer, "bearer", "", "a bearer `token`, or @FILE")
	s.StringVar(&f.cacert, "cacert", "", "trust the certificates in this PEM `file`")
	s.StringVar(&f.cert, "cert", "", "a client certificate, in a PEM `file`")
	s.StringVar(&f.key, "key", "", "its key, if that is in a `file` of its own")
	s.BoolVarP(&f.insecure, "insecure", "k", false, "accept any certificate")
	s.StringVar(&f.Socket, "unix-socket", "", "connect to the socket at this `path`, whatever the URL's host")
	f.registerScenario()
	return f
}

// rate is requests a second. It may be written as vegeta does, as in 600/1m.
type rate float64

func (r *rate) Set(text string) error {
	count, per, hasUnit := strings.Cut(text, "/")
	n, err := strconv.ParseFloat(count, 64)
	span := time.Second
	if hasUnit && err == nil {
		if span, err = time.ParseDuration(per); err != nil {
			span, err = time.ParseDuration("1" + per)
		}
	}
	*r = rate(n / span.Seconds())
	if err != nil || !(*r > 0 && *r <= 1e8) {
		return errors.New("it needs a number above zero, such as 500 or 600/m")
	}
	return nil
}

func (r *rate) String() string { return strconv.FormatFloat(float64(*r), 'g', -1, 64) }
func (*rate) Type() string     { return "rate" }

func (f *loadFlags) given() bool {
	return f.url != "" || f.targets != "" || len(f.mix) > 0 || f.driver != ""
}

// stray refuses a flag that would do nothing, because there is no load.
func (f *loadFlags) stray(allowed ...string) (err error) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !f.given() && !slices.Contains(allowed, flag.Name) {
			err = fault.New("--%s shapes a load, and there is none", flag.Name).Try("add --load URL; arguments for a program go after --")
		}
	})
	return err
}

// words spells the flags that were given, for a run to keep. Those that may hold a secret are masked.
func (f *loadFlags) words() []string {
	var words []string
	f.set.VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		switch flag.Name {
		case "header", "body", "basic", "bearer", "login", "mix":
			value = redact.Mask
		case "driver":
			value = maskCommand(value)
		case "body-file", "targets", "csv", "protoset", "cacert", "cert", "key", "unix-socket":
			value, _ = filepath.Abs(value) // it was read from there
		case "buckets":
			return
		}
		if flag.Name != "driver" {
			value = maskURL(value)
		}
		if flag.Changed {
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	return words
}

// maskURL masks secrets in a value. A scheme keeps "host:80/@me" from passing for a login.
func maskURL(value string) string {
	if origin, _, _ := strings.Cut(value, "/"); !strings.Contains(origin, "@") && !strings.Contains(value, "://") {
		return strings.TrimPrefix(redact.Args([]string{"http://" + value})[0], "http://")
	}
	return redact.Args([]string{value})[0]
}

// secret returns a flag's value, or the content of the file that it names with an @.
func secret(value string) (string, error) {
	path, inFile := strings.CutPrefix(value, "@")
	if !inFile {
		return value, nil
	}
	text, err := traffic.ReadText(path)
	return strings.TrimSpace(text), err
}

func (f *loadFlags) header() (http.Header, error) {
	header := http.Header{}
	for _, line := range f.headers {
		if err := traffic.ParseHeader(header, line); err != nil {
			return nil, err
		}
	}
	if f.host != "" {
		header.Set("Host", f.host)
	}
	value, err := secret(cmp.Or(f.basic, f.bearer))
	user, password, _ := strings.Cut(value, ":")
	switch {
	case f.basic != "" && f.bearer != "":
		return nil, fault.New("--basic and --bearer do not go together").Try("give one of them")
	case f.basic != "":
		header.Set("Authorization", traffic.BasicAuth(user, password))
		redact.Also(password)
	case f.bearer != "":
		header.Set("Authorization", "Bearer "+value)
	}
	for name, values := range header {
		if !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
			return nil, fault.New("the header %q has a character that HTTP does not allow", name).Try("write it as 'Name: value', on one line")
		}
	}
	redact.Headers(header)
	return header, err
}

func (f *loadFlags) transport(timeout time.Duration) (load.Transport, error) {
	t := f.Transport
	t.Timeout, t.TLS = timeout, &tls.Config{InsecureSkipVerify: f.insecure}
	if f.host != "" && !strings.Contains(f.host, "{{") {
		t.TLS.ServerName, _, _ = strings.Cut(f.host, ":")
	}
	if f.cacert != "" {
		pem, err := traffic.ReadText(f.cacert)
		if err != nil {
			return t, err
		}
		t.TLS.RootCAs = x509.NewCertPool()
		if !t.TLS.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return t, fault.New("%s holds no certificate", f.cacert).Try("give a PEM file, which has a line BEGIN CERTIFICATE")
		}
	}
	if f.cert != "" || f.key != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, cmp.Or(f.key, f.cert))
		if err != nil {
			return t, fault.New("cannot use the client certificate: %v", err).Try("give PEM files to --cert and --key")
		}
		t.TLS.Certificates = []tls.Certificate{pair}
	}
	return t, nil
}

func (f *loadFlags) source() (*traffic.Source, error) {
	header, err := f.header()
	if err != nil {
		return nil, err
	}
	body := []byte(f.body)
	if f.bodyFile != "" {
		if body, err = traffic.ReadFile(f.bodyFile); err != nil {
			return nil, err
		}
	}
	var table *traffic.Table
	if f.csv != "" {
		if table, err = traffic.ReadTable(f.csv); err != nil {
			return nil, err
		}
	}
	login, err := f.newLogin(header, table)
	if err != nil {
		return nil, err
	}
	targets := []traffic.Target{{Method: cmp.Or(strings.ToUpper(f.method), http.MethodGet), URL: f.url}}
	if f.method == "" && (f.body != "" || f.bodyFile != "") {
		targets[0].Method = http.MethodPost
	}
	if len(f.mix) > 0 {
		if targets, err = f.mixed(); err != nil {
			return nil, err
		}
	} else if f.targets != "" {
		var log *traffic.Log
		switch targets, log, err = traffic.ReadRequests(f.targets); {
		case err != nil:
			return nil, err
		case log != nil:
			return f.recorded(log, header, table, login)
		case f.url != "":
			return nil, fault.New("a URL does not go with --targets in vegeta's formats, which have their own").Try("give one of them")
		}
	}
	for i := range targets {
		origin, err := targets[i].Origin()
		if err != nil {
			return nil, err
		}
		targets[i].Inherit(f.headerFor(origin, header), body)
		redact.Headers(targets[i].Header)
	}
	return traffic.NewSourceAfter(login, targets, table)
}

// recorded makes a load of real requests. They go to the user's URL, whatever host they once went to.
func (f *loadFlags) recorded(log *traffic.Log, header http.Header, table *traffic.Table, login *traffic.Login) (*traffic.Source, error) {
	if f.url == "" {
		how := "whet load URL --targets FILE"
		if f.set.Lookup("load") != nil {
			how = "--load URL --targets FILE"
		}
		return nil, fault.New("the requests in %s go only to a server that you name", f.targets).Try("give its address, as in `%s`", how)
	}
	if f.method != "" || f.body != "" || f.bodyFile != "" {
		return nil, fault.New("recorded requests are sent as they are, so -X, --body and --body-file do not apply").Try("leave them out")
	}
	origin, err := traffic.ParseOrigin(f.url)
	if err == nil {
		err = log.Choose(traffic.Choice{Origin: origin, Writes: f.writes, Header: f.headerFor(origin, header), Data: table, Login: login})
	}
	if err != nil {
		return nil, err
	}
	for _, note := range log.Notes {
		f.note("%s", note)
	}
	return log.Source(origin), nil
}

// bounds is the buckets, in order.
func (f *loadFlags) bounds() []time.Duration {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(f.buckets))), func(d time.Duration) bool { return d <= 0 })
}

// options returns the load, or nil if none was asked for. It lasts for usual unless -d or -n says otherwise.
func (f *loadFlags) options(timeout, usual time.Duration) (*load.Options, error) {
	switch {
	case !f.given():
		return nil, nil
	case f.driver != "":
		return f.driverOptions(timeout, usual)
	case f.body != "" && f.bodyFile != "":
		return nil, fault.New("--body does not go with --body-file").Try("give one of them")
	case f.set.Changed("connections") && (f.Connections < 1 || f.Connections > mostConnections):
		return nil, fault.New("-c must be from 1 to 50,000").Try("choose a number in that range")
	case f.set.Changed("requests") && f.Requests < 1, f.set.Changed("duration") && f.Duration == 0, f.Redirects < 0:
		return nil, fault.New("-n and -d must be above zero, and --redirects cannot be negative").Try("leave the flag out for its default")
	case f.Ramp > 0 && (f.Rate == 0 || (f.Requests == 0 && f.Ramp > cmp.Or(f.Duration, usual))):
		return nil, fault.New("--ramp needs a rate to rise to, and the time to reach it").Try("add --rate N, and a -d no shorter than the ramp")
	case strings.HasPrefix(f.body, "@") && fspath.Exists(f.body[1:]):
		return nil, fault.New("--body sends its text as it is, and that text names a file").Try("use --body-file %s", f.body[1:])
	}
	o := f.Options
	o.OwnsProcess, o.Reuse = true, &load.Reuse{}
	o.Buckets = f.bounds()
	if o.Requests == 0 {
		o.Duration = cmp.Or(o.Duration, usual)
	}
	if o.Connections == 0 {
		o.Connections = usualConnections
		if o.Rate > 0 {
			o.Connections = rateConnections
		}
	}
	var err error
	if o.Transport, err = f.transport(timeout); err == nil {
		o.Source, err = f.source()
	}
	if err == nil {
		o.GRPC, err = f.codec(o.Source)
	}
	return &o, err
}
