package attach

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic/load"
)

func TestFindingTheProfiles(t *testing.T) {
	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	mux := http.NewServeMux()
	mux.Handle("/admin/", http.StripPrefix("/admin", profiles))
	mux.Handle("/debug/pprof/", profiles) // as a gateway's own
	mux.Handle("/own/threadcreate", pprof.Handler("threadcreate"))
	mux.HandleFunc("/login/", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Sign in")) })
	mux.Handle("/sso/", http.RedirectHandler("/login/?key=secret", http.StatusFound))
	mux.HandleFunc("/guarded/", func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "pw" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/guarded", profiles).ServeHTTP(w, r)
	})
	s := httptest.NewServer(mux)
	defer s.Close()
	host := s.Listener.Addr().String()
	for address, want := range map[string]string{
		host + "/admin": "/admin/debug/pprof",
		s.URL + "/admin/debug/pprof/profile?seconds=30": "/admin/debug/pprof",
		s.URL + "/own/":                     "/own",
		s.URL + "/own/heap":                 "/own",
		"http://me:pw@" + host + "/guarded": "/guarded/debug/pprof",
		s.URL + "/guarded":                  "status 401: pass credentials",
		s.URL + "/login":                    "perhaps a login page",
		s.URL + "/sso":                      "redirects to /login/, perhaps",
		s.URL:                               "/debug/pprof",
		s.URL + "/typo":                     "import net/http/pprof",
	} {
		e, err := newEndpoint(address, Options{Transport: load.Transport{Timeout: time.Minute}})
		if err == nil {
			err = e.find(t.Context())
		}
		got := e.base.Path
		if err != nil {
			got = err.Error() + ": " + fault.From(err).Remedy
		}
		if !strings.Contains(got, want) || (err == nil) != (want[0] == '/') || strings.Contains(e.name, "pw") || e.open {
			t.Errorf("%s: got %s, for %+v", address, got, e)
		}
	}
}

func TestProfilesThatAnyoneCanReadAreNoticed(t *testing.T) {
	for _, guarded := range []bool{false, true} {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if guarded && r.Header.Get("Authorization") == "" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			pprof.Index(w, r)
		}))
		e, err := newEndpoint("shop.test", Options{Header: http.Header{"Authorization": {"Bearer x"}}, Transport: load.Transport{Timeout: time.Minute}})
		if err != nil {
			t.Fatal(err)
		}
		// The name stands for another machine; every connection goes to the server above.
		transport := e.client.Transport.(*load.Once)
		dial := transport.DialContext
		transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dial(ctx, network, s.Listener.Addr().String())
		}
		if err := e.find(t.Context()); err != nil || e.open == guarded {
			t.Errorf("guarded %t: open %t, %v", guarded, e.open, err)
		}
		s.Close()
	}
}

// The server refuses long profiles as one built with Go 1.22 does, and has named profiles only
// under a prefix that net/http/pprof does not expect.
func TestWhatAnAwkwardServerCanGiveIsKept(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasSuffix(r.URL.Path, "/profile"):
			pprof.Index(w, r)
		case r.FormValue("seconds") != "1":
			http.Error(w, "profile duration exceeds server's WriteTimeout", http.StatusBadRequest)
		default:
			pprof.Profile(w, r)
		}
	}))
	defer s.Close()
	same := strings.Replace(s.URL, "127.0.0.1", "localhost", 1)
	session, err := Find(t.Context(), Options{
		Addresses: []string{s.URL + "/admin", same + "/admin/"}, Duration: 2 * time.Second, Profiles: []string{run.CPU, run.Heap}, Transport: load.Transport{Timeout: time.Minute},
	}, progress.Silent{})
	r := &run.Run{Path: t.TempDir()}
	if err == nil {
		err = session.Capture(t.Context(), r, progress.Silent{})
	}
	if err != nil {
		t.Fatal(err)
	}
	if len(r.Workloads[0].Profiles) != 2 || len(r.Replicas) != 0 || !slices.ContainsFunc(r.Gaps, func(g result.Gap) bool { return strings.Contains(g.Remedy, "StripPrefix") }) {
		t.Errorf("got %+v", r.Manifest)
	}
}
