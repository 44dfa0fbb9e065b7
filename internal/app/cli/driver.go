package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// withDriver are the load's flags that mean something when a driver sends it. Those of a connection are for --ready.
var withDriver = []string{"driver", "ready", "duration", "requests", "cacert", "cert", "key", "insecure", "unix-socket", "http2"}

// shapesOwnLoad reports whether a flag is for whet's own requests, which a driver takes the place of.
func shapesOwnLoad(name string) bool {
	return newLoadFlags(true, "").set.Lookup(name) != nil && !slices.Contains(withDriver, name)
}

// driverOptions returns the load of a driver, which has a length and no requests of its own.
func (f *loadFlags) driverOptions(timeout, usual time.Duration) (o *load.Options, err error) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Value.String() != "" && !slices.Contains(withDriver, flag.Name) {
			err = cmp.Or[error](err, fault.New("--%s is for whet's own load, and --driver takes the place of that", flag.Name).Try("give one of them"))
		}
	})
	switch {
	case err != nil:
		return nil, err
	case f.ready == "":
		return nil, fault.New("whet must know when the service is ready for its driver").
			Try("add --ready with a URL, or tcp://HOST:PORT; for a worker with no port, 'log:TEXT' that it writes, or a time such as 2s")
	case f.set.Changed("requests") && f.Requests < 1:
		return nil, fault.New("-n must be above zero").Try("leave the flag out for its default")
	}
	o = &load.Options{Source: &traffic.Source{}, Requests: f.Requests, Duration: cmp.Or(f.Duration, usual)}
	o.Transport, err = f.transport(timeout)
	return o, err
}

var (
	// shellVariable is no secret, whatever it stands for, and neither is the scheme before it.
	shellVariable = regexp.MustCompile(`(?:(?:Bearer|Basic|Token) +)?\$\{?[A-Za-z_]\w*\}?`)
	// loginArgument is the way in which curl, hey and ab take a password.
	loginArgument = regexp.MustCompile(`(?:^|\s)(?:-[uaA]|--user)[ =]?["']?[^\s:"']+:([^\s"']+)`)
)

// maskCommand returns a shell command as a run may store it: whole, or if it holds a secret not at all.
func maskCommand(command string) string {
	plain := shellVariable.ReplaceAllLiteralString(command, redact.Mask)
	words := strings.Fields(plain)
	for i, word := range words {
		words[i] = strings.Trim(word, `"'`)
	}
	logins := slices.DeleteFunc(loginArgument.FindAllStringSubmatch(plain, -1), func(match []string) bool { return match[1] == redact.Mask })
	if len(logins) == 0 && slices.Equal(redact.Args(words), words) && redact.Output(plain) == plain {
		return command
	}
	// The driver or the service may repeat it.
	redact.Arguments(words)
	for _, login := range logins {
		redact.Also(login[1])
	}
	return redact.Mask
}
