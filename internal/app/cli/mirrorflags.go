package cli

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/mirror"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

type mirrorFlags struct {
	set  *pflag.FlagSet
	load *loadFlags

	listen, record, replay string
	oldCopy                string
	pprof                  [2]string // of the old build and the new
	speed                  replaySpeed
	maxBody                bodyLimit
	queue                  int
	ignore, mask           []string
	keepSecrets, recheck   bool
	noProfiles, all        bool
	timeout                time.Duration
}

const (
	usualListen  = "127.0.0.1:8000"
	longestQueue = 1_000_000
)

func (f *mirrorFlags) register(cmd *cobra.Command) {
	s := cmd.Flags()
	f.set, f.load, f.speed, f.maxBody, s.SortFlags = s, newLoadFlags(false, "end after this `time` (default: at Ctrl-C, or at the end of a replay)"), 1, 1<<20, false
	// borrow takes flags of load, so that they are read in one way.
	borrow := func(name, usage string) {
		flag := f.load.set.Lookup(name)
		flag.Usage = cmp.Or(usage, flag.Usage)
		s.AddFlag(flag)
	}
	s.StringVar(&f.listen, "listen", usualListen, "take requests on this `address`; with no host, on loopback")
	s.StringVar(&f.record, "record", "", "write the requests to this new `file`")
	s.StringVar(&f.replay, "replay", "", "take the requests from this `file`: a recording, a HAR file or an access log")
	s.Var(&f.speed, "speed", "replay at this `multiple` of the recorded pace, or at max")
	borrow("rate", "replay this `number` a second, whatever the recorded pace; also 600/m")
	borrow("allow-writes", "")
	s.StringVar(&f.oldCopy, "old-copy", "", "the `URL` of a second process of the old build; what differs between the two is noise")
	s.BoolVar(&f.recheck, "recheck", false, "when replies to a read differ, send it to the old build again, up to three times, to tell noise")
	s.StringSliceVar(&f.ignore, "ignore-field", nil, "do not compare the headers or JSON fields with these `names or paths`")
	s.StringSliceVar(&f.mask, "mask", nil, "mask the headers and fields with these `names` too")
	s.BoolVar(&f.keepSecrets, "keep-secrets", false, "record credentials and cookies as they are")
	s.Var(&f.maxBody, "max-body", "copy no request with a body of more than this `size`, and compare such a reply by its digest")
	s.IntVar(&f.queue, "queue", 4096, "let this `number` of copies wait for the candidate, and drop the rest")
	borrow("connections", "`number` of copies or replayed requests in flight (default 16)")
	borrow("duration", "")
	borrow("requests", "end after this `number` of requests")
	timeFlag(s, &f.timeout, "timeout", requestTimeout, "give up on one copy or replayed request after this `time`")
	borrow("buckets", "")
	s.StringVar(&f.pprof[0], "old-pprof", "", "the `URL` of the old build's profiles (default: /debug/pprof on its address)")
	s.StringVar(&f.pprof[1], "new-pprof", "", "the `URL` of the candidate's profiles")
	s.BoolVar(&f.noProfiles, "no-profiles", false, "do not profile the builds")
	s.BoolVar(&f.all, "all", false, "show every route, difference and noisy field")
	for _, name := range []string{"header", "host", "basic", "bearer", "http2", "cacert", "cert", "key", "insecure"} {
		borrow(name, "")
	}
}

// replaySpeed is a multiple of the recorded pace. Zero is as fast as the builds answer.
type replaySpeed float64

func (s *replaySpeed) Set(text string) error {
	if text == "max" {
		*s = 0
		return nil
	}
	n, err := strconv.ParseFloat(strings.TrimSuffix(text, "x"), 64)
	*s = replaySpeed(n)
	if err != nil || !(n > 0 && n <= 1e9) {
		return errors.New("it needs a number above zero, such as 0.5 or 10, or the word max")
	}
	return nil
}

func (s *replaySpeed) String() string { return strconv.FormatFloat(float64(*s), 'g', -1, 64) }
func (*replaySpeed) Type() string     { return "multiple" }

// bodyLimit is a number of bytes.
type bodyLimit int

var bodyLimitPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([km])(i)?)?b?$`)

func (b *bodyLimit) Set(text string) error {
	const most = 64 << 20
	if m := bodyLimitPattern.FindStringSubmatch(strings.ToLower(text)); m != nil {
		n, _ := strconv.ParseFloat(m[1], 64) // the pattern allows only a number
		n *= map[string]float64{"": 1, "k": 1e3, "m": 1e6, "ki": 1 << 10, "mi": 1 << 20}[m[2]+m[3]]
		if n >= 1 && n <= most {
			*b = bodyLimit(n)
			return nil
		}
	}
	return errors.New("it needs a size from 1 byte to 64MiB, such as 500KB or 4MiB")
}

func (b *bodyLimit) String() string {
	return strconv.FormatFloat(float64(*b)/(1<<20), 'g', -1, 64) + "MiB"
}
func (*bodyLimit) Type() string { return "size" }

// check refuses flags that would do nothing, and numbers out of range.
func (f *mirrorFlags) check(compares bool) error {
	for _, rule := range []struct {
		met   bool
		needs string
		flags []string
	}{
		{f.replay != "", "--replay FILE", []string{"speed", "rate"}},
		{f.replay == "", "live traffic, and not --replay", []string{"listen", "record", "queue"}},
		{f.record != "", "--record FILE", []string{"keep-secrets"}},
		{compares, "a candidate, as in `whet mirror OLD NEW`", []string{"old-copy", "recheck", "new-pprof", "ignore-field", "queue"}},
		{!f.noProfiles, "profiles, and not --no-profiles", []string{"old-pprof", "new-pprof"}},
	} {
		if i := slices.IndexFunc(rule.flags, f.set.Changed); i >= 0 && !rule.met {
			return fault.New("--%s needs %s", rule.flags[i], rule.needs).Try("leave it out, or see `whet mirror --help`")
		}
	}
	switch l := f.load; {
	case !compares && f.record == "" && f.replay == "":
		return fault.New("with one address there is nothing to compare").Try("add the candidate's address, --record FILE or --replay FILE")
	case f.set.Changed("speed") && f.set.Changed("rate"), f.keepSecrets && len(f.mask) > 0:
		return fault.New("--speed does not go with --rate, nor --keep-secrets with --mask").Try("give one of each pair")
	case f.set.Changed("connections") && (l.Connections < 1 || l.Connections > mostConnections), f.queue < 1 || f.queue > longestQueue:
		return fault.New("-c must be from 1 to 50,000, and --queue from 1 to 1,000,000").Try("choose a number in that range")
	case f.set.Changed("requests") && l.Requests < 1, f.set.Changed("duration") && l.Duration == 0, f.timeout == 0:
		return fault.New("-n, -d and --timeout must be above zero").Try("leave the flag out for its default")
	}
	return nil
}

func (f *mirrorFlags) request(addresses []string) (p mirror.Request, err error) {
	if err := f.check(len(addresses) > 1); err != nil {
		return p, err
	}
	l := f.load
	p = mirror.Request{
		Duration: l.Duration, Record: f.record, KeepSecrets: f.keepSecrets, NoProfiles: f.noProfiles,
		Replay: f.replay, Pace: mirror.Pace{Speed: float64(f.speed), Rate: l.Rate}, SpeedChosen: f.set.Changed("speed"),
	}
	p.Options = mirror.Options{
		Host: l.host, Writes: l.writes, Recheck: f.recheck, MaxBody: int(f.maxBody), Connections: cmp.Or(l.Connections, usualConnections), Queue: f.queue,
		Requests: l.Requests, Buckets: l.bounds(), Ignore: f.ignore, Masker: traffic.Masker{Names: f.mask},
	}
	if f.oldCopy != "" {
		addresses = append(slices.Clone(addresses), f.oldCopy)
	}
	seen := map[string]bool{}
	for i, address := range addresses {
		u, err := traffic.ParseOrigin(address)
		if err != nil {
			return p, err
		}
		if seen[loopbackName(load.Address(u))] && l.writes {
			return p, fault.New("%s is named twice, and would get every write twice", u).Try("give each build its own address")
		}
		seen[loopbackName(load.Address(u))], *[]**url.URL{&p.Old, &p.New, &p.OldCopy}[i] = true, u
	}
	if p.Listen, err = listenAddress(f.listen); err != nil {
		return p, err
	}
	if f.replay == "" && seen[loopbackName(p.Listen)] {
		return p, fault.New("cannot listen on %s, which is the address of a build", p.Listen).Try("choose another with --listen")
	}
	for i, address := range f.pprof {
		if address == "" {
			continue
		}
		if p.Pprof[i], err = traffic.ParseURL(address); err != nil {
			return p, err
		}
	}
	if p.Header, err = l.header(); err == nil {
		p.Transport, err = l.transport(f.timeout)
	}
	return p, err
}

// loopbackName spells alike the addresses that reach one port of this machine.
func loopbackName(address string) string {
	host, port, _ := net.SplitHostPort(address) // it was checked
	if host == "localhost" || host == "127.0.0.1" || net.ParseIP(host).IsUnspecified() {
		return ":" + port
	}
	return address
}

// listenAddress puts a bare port on loopback: other machines are let in only by naming a host.
func listenAddress(text string) (string, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(text, "http://"), "/")
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return "", fault.New("%q is not an address to listen on", text).Try("write it like 127.0.0.1:8000, or give only the port")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}
