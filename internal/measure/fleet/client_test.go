package fleet

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
)

// fail has the server give an answer so many times. A status of 0 hangs up. It returns the count of requests.
func (r *rig) fail(times int64, status int, retryAfter, message string) *atomic.Int64 {
	seen := new(atomic.Int64)
	r.waits, r.server.Before = nil, func(w http.ResponseWriter, _ *http.Request) bool {
		if seen.Add(1) > times {
			return false
		} else if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Retry-After", retryAfter)
		http.Error(w, message, status)
		return true
	}
	return seen
}

func TestReadsAreTriedAgainWithBackoff(t *testing.T) {
	r := newRig(t, Pyroscope)
	for _, status := range []int{0, 429, 500, 502, 503, 504} {
		r.fail(3, status, "", "")
		_, err := r.types(t.Context(), last(time.Hour))
		if w := r.waits; err != nil || len(w) != 3 || w[0] < firstBackoff || w[1] < 2*firstBackoff || w[2] < 4*firstBackoff {
			t.Errorf("after %d: %v, with waits of %v", status, err, w)
		}
	}
	seen := r.fail(100, 502, "", "")
	_, err := r.types(t.Context(), last(time.Hour))
	if says(t, err, "failed to answer (502 Bad Gateway), after 5 tries"); seen.Load() != mostTries {
		t.Errorf("it was tried %d times", seen.Load())
	}
}

func TestRetryAfter(t *testing.T) {
	r := newRig(t, Parca)
	r.fail(1, 429, "17", "")
	if _, err := r.types(t.Context(), last(time.Hour)); err != nil || fmt.Sprint(r.waits) != "[17s]" {
		t.Errorf("%v, with waits of %v", err, r.waits)
	}
	r.fail(1, 503, "3600", "")
	_, err := r.types(t.Context(), last(time.Hour))
	says(t, err, "too busy", "a wait of 60 min")
	header := http.Header{"Retry-After": {"Sun, 01 Mar 2026 10:00:30 GMT"}, "Date": {"Sun, 01 Mar 2026 10:00:00 GMT"}}
	if got := retryAfter(header, time.Now()); got != 30*time.Second {
		t.Errorf("a date gives %v", got)
	}
}

func TestAPushIsRepeatedOnlyIfItWasNotTaken(t *testing.T) {
	both(t, func(r *rig) {
		for _, c := range []struct {
			status                 int
			retryAfter, body, want string
		}{
			{status: 429}, {status: 503, retryAfter: "1"},
			{status: 0, want: "may or may not have stored it"}, {status: 500, want: "may or may not"}, {status: 503, want: "may or may not"}, {status: 504, want: "may or may not"},
			{status: 413, want: "the payload is too large"}, {status: 429, body: "grpc: received message larger than max (9 vs. 8)", want: "the payload is too large"},
			{status: 401, want: "refused the login"}, {status: 401, body: "no org id", want: "needs a tenant"}, {status: 400, body: "bad label", want: "bad label"},
		} {
			seen, want := r.fail(1, c.status, c.retryAfter, c.body), int64(1)
			if err := r.tryPush(profileOf(run.CPU, 1), time.Now()); c.want == "" {
				fixture.Must(r, err)
				want = 2
			} else {
				says(r, err, c.want)
			}
			if seen.Load() != want {
				r.Errorf("after %+v it was sent %d times", c, seen.Load())
			}
		}
	})
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	var strays atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer other.Close()
	both(t, func(r *rig) {
		r.server.Before = func(w http.ResponseWriter, req *http.Request) bool {
			_, password, _ := req.BasicAuth()
			if rest, ok := strings.CutPrefix(req.URL.RequestURI(), "/moved"); ok {
				http.Redirect(w, req, rest, http.StatusMovedPermanently)
			} else if strings.HasPrefix(req.URL.Path, "/away") {
				http.Redirect(w, req, other.URL+"/login?state=1", http.StatusTemporaryRedirect)
			} else if password != "s3c" {
				http.Error(w, "no such password: "+password, http.StatusForbidden)
			} else {
				return false
			}
			return true
		}
		open := func(password, path string) (*Store, error) {
			o := r.options()
			o.URL = "me:" + password + "@" + r.server.Listener.Addr().String() + path
			return Open(r.Context(), o)
		}
		var err error
		r.Store, err = open("s3c", "/moved/store/?query=x")
		fixture.Must(r, err)
		r.push(profileOf(run.CPU, 1), last(time.Hour).Since)
		if origin := r.pull(shop(last(2 * time.Hour))).Origin; strings.ContainsAny(origin.URL, "@?") {
			r.Errorf("the run would have %s", origin.URL)
		}
		_, err = open("s3c", "/away")
		if says(r, err, "redirects to another host, "+other.URL+","); strays.Load() != 0 {
			r.Error("the other host got a request")
		}
		_, err = open("old", "/store")
		if says(r, err, "refused the login (403 Forbidden)"); fault.From(err).Detail != "no such password: [redacted]" {
			r.Errorf("the detail is %q", fault.From(err).Detail)
		}
	})
}

func TestWhatIsNoStore(t *testing.T) {
	r := newRig(t, Parca)
	o := r.options()
	o.URL = strings.TrimSuffix(o.URL, "/store")
	_, err := Open(t.Context(), o)
	says(t, err, "neither Parca nor Pyroscope")
	o.URL = strings.Replace(r.server.URL, "http", "https", 1)
	_, err = Open(t.Context(), o)
	says(t, err, "secure connection")
	for _, answer := range []string{`{"pprof": "H4sIAAAA"}`, `{"pprof": "`, `{}`} {
		r.fail(1, 200, "", answer)
		_, err = r.merge(t.Context(), query{Span: last(time.Hour)})
		says(t, err, "cannot read the answer")
	}
}
