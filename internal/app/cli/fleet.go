package cli

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/measure/fleet"
	"whet.example/whet/internal/traffic"
)

const (
	storeURL  = "WHET_STORE_URL"
	storeHelp = `URL defaults to $WHET_STORE_URL. Credentials come from WHET_STORE_TOKEN, or WHET_STORE_USER and
WHET_STORE_PASSWORD, or from a file, as in --bearer @FILE. They are never stored.`
)

// storeFlags say how to reach a store.
type storeFlags struct {
	kind, tenant string
	timeout      time.Duration
	profiles     profileList
	service      string
	connection   *loadFlags
}

func (f *storeFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.profiles.register(cmd, fleet.Kinds())
	flags.StringVar(&f.kind, "store", "", "the `kind` of store, parca or pyroscope (default: ask it)")
	flags.StringVar(&f.tenant, "tenant", "", "the tenant's `id`, sent as X-Scope-OrgID (default $WHET_STORE_TENANT)")
	timeFlag(flags, &f.timeout, "timeout", 2*time.Minute, "give up on one request after this `time`")
	f.connection = newLoadFlags(false, "")
	for _, name := range []string{"header", "basic", "bearer", "cacert", "cert", "key", "insecure"} {
		flags.AddFlag(f.connection.set.Lookup(name))
	}
}

func (f *storeFlags) check() error {
	switch f.kind = strings.ToLower(f.kind); {
	case f.kind != "" && f.kind != fleet.Parca && f.kind != fleet.Pyroscope:
		return fault.New("%q is not a kind of store", f.kind).Try("give --store parca or pyroscope, or leave it out; the URL is an argument of its own")
	case f.timeout == 0:
		return fault.New("--timeout must be above zero").Try("give a time such as 30s or 5m")
	case len(f.profiles) == 0:
		return fault.New("--profiles names nothing").Try("choose among %s", strings.Join(fleet.Kinds(), ", "))
	}
	return f.profiles.check(fleet.Kinds())
}

// storeSecret returns a variable's value, or the content of the file that NAME_FILE names.
func storeSecret(name string) (string, error) {
	if path := os.Getenv(name + "_FILE"); path != "" && os.Getenv(name) == "" {
		return secretIn("@" + path)
	}
	return strings.TrimSpace(os.Getenv(name)), nil
}

// secretIn is secret, but an empty file is not taken for no credentials.
func secretIn(value string) (string, error) {
	text, err := secret(value)
	if err == nil && text == "" && value != "" {
		err = fault.New("%s holds no credentials", value[1:]).Try("write the token, or user:password, in it")
	}
	return text, err
}

// credentials come from the environment unless a flag gives some.
func (f *storeFlags) credentials() error {
	c := f.connection
	if given := cmp.Or(c.basic, c.bearer); given != "" {
		if info, err := os.Stat(strings.TrimPrefix(given, "@")); err == nil && info.Mode().IsRegular() { // a pipe can be read only once
			_, err = secretIn(given)
			return err
		}
		return nil
	}
	for _, line := range c.headers {
		if name, _, _ := strings.Cut(line, ":"); strings.EqualFold(strings.TrimSpace(name), "Authorization") {
			return nil
		}
	}
	token, tokenErr := storeSecret("WHET_STORE_TOKEN")
	password, err := storeSecret("WHET_STORE_PASSWORD")
	switch user := os.Getenv("WHET_STORE_USER"); {
	case tokenErr != nil || err != nil:
		return cmp.Or(tokenErr, err)
	case password != "" && token != "":
		return fault.New("WHET_STORE_TOKEN and WHET_STORE_PASSWORD are both set").Try("unset one of them")
	case password != "" && user == "":
		return fault.New("WHET_STORE_PASSWORD is set, and WHET_STORE_USER is not").Try("set the user too, or use WHET_STORE_TOKEN for a bearer token")
	case user != "": // a token can be the password, as in Grafana Cloud
		c.headers = append(c.headers, "Authorization: "+traffic.BasicAuth(user, cmp.Or(password, token)))
		redact.Also(cmp.Or(password, token))
	case token != "":
		c.headers = append(c.headers, "Authorization: Bearer "+token)
		redact.Also(token)
	}
	if strings.ContainsAny(token, "\r\n") {
		return fault.New("the store's token has several lines").Try("give the token alone")
	}
	return nil
}

func (a *app) openStore(ctx context.Context, f *storeFlags, address string) (*fleet.Store, error) {
	address = cmp.Or(address, os.Getenv(storeURL))
	if address == "" {
		return nil, fault.New("the store's URL is missing").Try("give it first, as in http://localhost:7070, or set %s", storeURL)
	}
	if tenant := cmp.Or(f.tenant, os.Getenv("WHET_STORE_TENANT")); tenant != "" {
		f.connection.headers = append(f.connection.headers, "X-Scope-OrgID: "+tenant)
	}
	if err := f.credentials(); err != nil {
		return nil, err
	}
	header, err := f.connection.header()
	if err != nil {
		return nil, err
	}
	transport, err := f.connection.transport(f.timeout)
	if err != nil {
		return nil, err
	}
	return fleet.Open(ctx, fleet.Options{URL: address, Kind: f.kind, Header: header, TLS: transport.TLS, Timeout: f.timeout, Progress: a.progress})
}
