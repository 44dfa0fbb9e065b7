package cli

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/traffic"
)

// shareHeaders divides the headers between the profiles and the load, and returns those of the profiles.
// What may be a credential for the profiles goes with the load only to a host that has them.
func (f *attachFlags) shareHeaders(addresses []string) (http.Header, error) {
	given, err := f.load.header()
	if err != nil {
		return nil, err
	}
	own := http.Header{}
	for _, line := range f.loadHeaders {
		if err := traffic.ParseHeader(own, line); err != nil {
			return nil, err
		}
	}
	redact.Headers(own)
	forProfiles := http.Header{}
	for name, values := range given {
		if !slices.ContainsFunc(values, traffic.HasPlaceholder) { // only a load fills those in
			forProfiles[name] = values
		}
	}
	noted := map[string]bool{}
	f.load.headerFor = func(origin *url.URL, _ http.Header) http.Header {
		attached := f.load.Socket != "" || slices.ContainsFunc(addresses, func(address string) bool { return sharesCredentials(address, origin) })
		header := own.Clone()
		for name, values := range given {
			isPlain := slices.Contains(plainHeaders, strings.ToLower(name)) || slices.Equal(values, []string{""})
			switch {
			case hasHeader(own, name):
			case attached || isPlain || forProfiles[name] == nil:
				header[name] = values
			case !noted[name]:
				noted[name] = true
				f.load.note("the header %s is sent for the profiles, and not with the load to %s; if the load needs it, give it with --load-header", name, origin.Host)
			}
		}
		return header
	}
	return forProfiles, nil
}

func hasHeader(header http.Header, name string) bool {
	for other := range header {
		if strings.EqualFold(other, name) {
			return true
		}
	}
	return false
}

// sharesCredentials reports whether what was given for an address may go to an origin too. The port does not
// count, since a service often has its profiles on a port of their own. What was encrypted must stay so.
func sharesCredentials(address string, origin *url.URL) bool {
	if strings.HasPrefix(address, "unix:") {
		return isLocalhost(origin.Hostname())
	}
	u, err := traffic.ParseURL(address)
	if err != nil {
		return false // it is reported when the profiles are looked for
	}
	if isLocalhost(u.Hostname()) {
		return isLocalhost(origin.Hostname())
	}
	return strings.EqualFold(u.Hostname(), origin.Hostname()) && (u.Scheme == "http" || origin.Scheme == "https")
}

func isLocalhost(host string) bool {
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, strings.ToLower(host))
}
