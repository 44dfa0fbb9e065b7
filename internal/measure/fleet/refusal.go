package fleet

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
)

// refusal is a request that did not succeed: a status, or no whole answer at all.
type refusal struct {
	status    int
	message   string
	wait      time.Duration // that Retry-After asks for
	elsewhere string        // the origin that a redirect leads to
	lost      error
	tries     int
	told      *fault.Error
}

func (r *refusal) Error() string { return r.told.Cause }
func (r *refusal) Unwrap() error { return r.told }

// messageIn finds the words in a refusal. Both stores put them in JSON, and proxies in plain text.
func messageIn(body []byte, isPage bool) string {
	var answer struct{ Message, Error string }
	if json.Unmarshal(body, &answer) == nil {
		return cmp.Or(answer.Message, answer.Error)
	} else if isPage {
		return ""
	}
	return strings.TrimSpace(string(body))
}

// The stores give these causes the status of others, so only their words tell them apart.
var (
	saysTooLong  = regexp.MustCompile(`time range exceeds the limit(?:.*limit: (\w+))?`)
	saysTooLarge = regexp.MustCompile(`exceeds the (size|samples count) limit|larger than (configured )?max|body too large|(decompressed|uncompressed) size exceeds`)
)

func (r *refusal) tooLong() bool { return saysTooLong.MatchString(r.message) }
func (r *refusal) tooLarge() bool {
	return r.status == http.StatusRequestEntityTooLarge || saysTooLarge.MatchString(r.message)
}
func (r *refusal) login() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
}

// absent reports whether the server has no such call. A web page is what both stores give for a path that they do not know.
func (r *refusal) absent() bool {
	return r.status/100 == 2 || slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType, http.StatusNotImplemented}, r.status)
}

// unsent reports whether the request cannot have reached the server.
func (r *refusal) unsent() bool {
	op, ok := errors.AsType[*net.OpError](r.lost)
	return (ok && (op.Op == "dial" || op.Op == "proxyconnect")) || r.insecure()
}

func (r *refusal) insecure() bool {
	_, certificate := errors.AsType[*tls.CertificateVerificationError](r.lost)
	return certificate || errors.Is(r.lost, http.ErrSchemeMismatch) || (r.lost != nil && strings.Contains(r.lost.Error(), "tls: "))
}

func (r *refusal) timedOut() bool {
	late, ok := errors.AsType[net.Error](r.lost)
	return ok && late.Timeout()
}

// passes reports whether to try again. A store counts a profile twice if it gets it twice, so a
// write is repeated only when the store has said that it did not take it, or never got it.
func (r *refusal) passes(writes, answered bool) bool {
	switch {
	case r.tooLarge() || r.tooLong() || r.insecure() || r.timedOut():
		return false
	case r.unsent():
		return answered
	case r.status == http.StatusTooManyRequests, r.status == http.StatusServiceUnavailable && r.wait > 0:
		return true
	}
	return !writes && (r.lost != nil || r.status == http.StatusRequestTimeout || (r.status >= 500 && !r.absent()))
}

func (r *refusal) brief() string {
	if r.lost == nil {
		return strings.TrimSpace(fmt.Sprint(r.status, " ", http.StatusText(r.status)))
	} else if inner, ok := errors.AsType[*url.Error](r.lost); ok {
		return inner.Err.Error()
	}
	return r.lost.Error()
}

// explained gives each cause its own message.
func (r *refusal) explained(c *client, req request) *refusal {
	host, tries := c.base.Host, ""
	if r.tries > 1 {
		tries = fmt.Sprintf(", after %d tries", r.tries)
	}
	switch {
	case r.elsewhere != "":
		r.told = fault.New("%s redirects to another host, %s, and whet sends neither credentials nor profiles there", host, r.elsewhere).
			Try("if that is the store, give its URL; if it is a login page, set WHET_STORE_TOKEN")
	case r.login() && strings.Contains(r.message, "no org id"):
		r.told = fault.New("%s refused the login: it needs a tenant", host).Try("give --tenant, or set WHET_STORE_TENANT")
	case r.login() && c.Header.Get("Authorization") == "":
		r.told = fault.New("%s refused the login (%s): no credentials were given", host, r.brief()).
			Try("set WHET_STORE_TOKEN, or WHET_STORE_USER and WHET_STORE_PASSWORD; or give --bearer @FILE or --basic @FILE")
	case r.login():
		access := "read"
		if req.writes {
			access = "write"
		}
		r.told = fault.New("%s refused the login (%s)", host, r.brief()).
			Try("check that the credentials are current, are for this tenant, and may %s profiles", access)
	case r.tooLarge() && req.writes:
		r.told = fault.New("the payload is too large for %s: %s", host, unit.Bytes(float64(len(req.body)))).
			Try("raise the limit of the store, or of the proxy before it; or push less, with --profiles or a file from `whet export --focus`")
	case r.tooLarge():
		r.told = fault.New("the merged profile is too large for %s to send", host).Try("choose fewer profiles with --label")
	case r.tooLong():
		r.told = fault.New("%s refuses even a short range as too long", host).Try("raise its max_query_length")
	case r.insecure():
		r.told = fault.New("cannot make a secure connection to %s: %s", host, r.brief()).Try("check http against https in the URL; --cacert names a private authority, and --cert your own certificate")
	case r.unsent():
		r.told = fault.New("cannot reach %s%s: %s", host, tries, r.brief()).Try("check the URL, and that the store is running; Parca's usual port is 7070, and Pyroscope's 4040")
	case r.status == http.StatusTooManyRequests || r.wait > 0:
		r.told = fault.New("%s is too busy (%s)%s", host, r.brief(), tries).Try("try again later")
		if r.wait > 0 {
			r.told = r.told.Try("it asks for a wait of %s; try again then", unit.Wait(r.wait))
		}
	case r.absent():
		r.told = fault.New("%s does not serve %s", c.base, req.path).Try("check --store, and that the URL is the store's own, with any path prefix")
	case req.writes && strings.Contains(r.message, "ingestion window"):
		r.told = fault.New("%s takes no profile with that time", host).Try("leave out --stamp, and check this machine's clock; Pyroscope usually takes nothing older than an hour")
	case req.writes && r.status/100 != 4:
		r.told = fault.New("%s did not confirm the profile (%s), and may or may not have stored it", host, r.brief()).
			Try("look with `whet pull` before you push again: a profile that is sent twice counts twice")
	case r.timedOut():
		r.told = fault.New("%s did not answer within %v", host, c.Timeout).Try("raise --timeout, or pull a shorter range")
	case r.status/100 == 4:
		r.told = fault.New("%s rejected the request (%s)", host, r.brief()).Try("check the labels and their values")
	default:
		r.told = fault.New("%s failed to answer (%s)%s", host, r.brief(), tries).Try("try again later, or with a shorter range")
	}
	r.told = r.told.Quote(r.message)
	return r
}

// refusedAs reports whether err is a refusal of some sort.
func refusedAs(err error, sorts ...func(*refusal) bool) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.ContainsFunc(sorts, func(is func(*refusal) bool) bool { return is(r) })
}

func (r *refusal) rejected() bool   { return r.status == http.StatusBadRequest }
func (r *refusal) redirected() bool { return r.status/100 == 3 }
