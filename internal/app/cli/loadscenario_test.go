package cli

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/traffic/load"
)

// loadOf returns the load of a workload that has these keys, and its flags as a run stores them.
func loadOf(t *testing.T, url, keys string) (*load.Options, []string, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		config.Name:  "[workloads.api]\nprogram = '.'\nload = '" + url + "'\nrequests = 8\n" + keys,
		"order.json": `{"for": "{{login.token}}"}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	f := newLoadFlags(true, "")
	file, err := config.Read(filepath.Join(dir, config.Name), config.Keys{Program: []string{"load", "requests", "header", "bearer", "login", "mix"}})
	if err == nil {
		err = applySettings(f.set, file.Workloads[0].Flags, dir)
	}
	if err != nil {
		return nil, nil, err
	}
	o, err := f.options(time.Minute, time.Minute)
	return o, f.words(), err
}

const password = `pa"ss\word-7`

// loginServer wants a form's token before the password, and knows only its latest session.
func loginServer(t *testing.T) (url string, seen func() map[string]int) {
	var mu sync.Mutex
	session, counts := 0, map[string]int{}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var body struct{ Password, For string }
		_ = json.NewDecoder(r.Body).Decode(&body) // most have none
		token, cookie := fmt.Sprint("tk9/", session, "+x"), fmt.Sprint("ck9-", session)
		switch r.URL.Path {
		case "/form":
			session++
			w.Header().Set("X-Form", "form-77a")
			http.SetCookie(w, &http.Cookie{Name: "first", Value: "only-for-the-form"})
			http.Redirect(w, r, "/nowhere", http.StatusSeeOther)
		case "/login":
			if body.Password != password || r.Header.Get("X-Form") != "form-77a" || r.Header.Get("Cookie") != "first=only-for-the-form" || r.Header["Authorization"] != nil {
				http.Error(w, "refused "+body.Password, http.StatusUnauthorized)
				return
			}
			http.SetCookie(w, &http.Cookie{Name: "first", MaxAge: -1})
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: cookie, Secure: true})
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			_, _ = fmt.Fprintf(packed, `{"data": {"tokens": [%q]}}`, token)
			_ = packed.Close()
		case "/plain":
			_, _ = fmt.Fprint(w, `{"access": "not-to-be-shown", "user": {}}`)
		default:
			sent := fmt.Sprint(r.Method, " ", r.Header["Authorization"], r.Header["Cookie"], " ", r.FormValue("t"), body.For)
			counts[strings.NewReplacer(token, "TOKEN", cookie, "COOKIE").Replace(sent)]++
		}
	}))
	t.Cleanup(s.Close)
	return s.URL, func() map[string]int {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(counts)
	}
}

const scenario = `bearer = "{{login.token}}"
[[workloads.api.login]]
url = "/form"
keep = { form = "header:x-form" }
[[workloads.api.login]]
url = "/login"
header = { X-Form = "{{login.form}}" }
body = { user = "ann", password = "${FOR_ANN}" }
keep = { token = "json:data.tokens.0" }
[[workloads.api.mix]]
weight = 3
url = "/items?t={{login.token}}"
[[workloads.api.mix]]
url = "/orders"
header = ["Cookie: lang=en"]
body-file = "order.json"
`

func TestAScenarioLogsInAfreshAndKeepsItsSecrets(t *testing.T) {
	t.Setenv("FOR_ANN", password)
	url, seen := loginServer(t)
	o, words, err := loadOf(t, url, scenario)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if _, err := o.Prepare(t.Context()); err != nil {
			t.Fatal(fault.From(err))
		}
		load.Run(t.Context(), *o)
	}
	want := map[string]int{"GET [Bearer TOKEN] [sid=COOKIE] TOKEN": 12, "POST [Bearer TOKEN] [sid=COOKIE; lang=en] TOKEN": 4}
	if !maps.Equal(seen(), want) {
		t.Errorf("the server saw %v", seen())
	}
	for _, secret := range []string{"tk9/1+x", "tk9%2F2%2Bx", "ck9-2", "form-77a", password} {
		if redact.Text(secret) != redact.Mask {
			t.Errorf("%s is not masked", secret)
		}
	}
	if stored := strings.Join(words, " "); !strings.HasSuffix(stored, "--login="+redact.Mask+" --mix="+redact.Mask) {
		t.Errorf("a run stores %s", stored)
	}
}

func TestAScenarioThatCannotWorkSaysWhy(t *testing.T) {
	t.Setenv("FOR_ANN", "not-to-be-shown-1")
	url, _ := loginServer(t)
	for keys, want := range map[string]string{
		scenario: "the log-in (POST /login) failed with the status 401|refused [redacted]",
		`login = { url = "/plain", keep = { t = "json:token" } }`: "has no value at json:token|access and user",
		`login = { url = "/plain", keep = { t = "cookie:sid" } }`: "has no value at cookie:sid",
		`login = { url = "/form", keep = { t = "json:token" } }`:  "with the status 303, is not JSON",
		`login = { url = "/plain" }`:                              "set no cookie",
		`login = { url = "/plain", keep = { t = "token" } }`:      ":5: login has a mistake: its step 1 has a wrong value for keep",
		`login = "/login"`: ":5: login must be a table",
		`login = { url = "/login", body = "${NOT_SET_ANYWHERE}" }`: "needs ${NOT_SET_ANYWHERE}",
		`mix = [{ url = "/a" }, { url = "/b", wieght = 2 }]`:       "step 2 has the unknown key wieght|did you mean weight?",
		`mix = [{ url = "/{{login.t}}" }]`:                         "needs a log-in",
		"login = { url = '/form' }\nbearer = '{{login.t}}'":        `keeps a value named "t"`,
	} {
		o, _, err := loadOf(t, url, keys)
		if err == nil {
			_, err = o.Prepare(t.Context())
		}
		if err == nil {
			t.Fatalf("%s: no error", keys)
		}
		got := fmt.Sprint(*fault.From(err))
		for part := range strings.SplitSeq(want, "|") {
			if !strings.Contains(got, part) || strings.Contains(got, "not-to-be-shown") {
				t.Errorf("%s: got %s", keys, got)
			}
		}
	}
}

func TestARunStoresADriverOnlyIfItHasNoSecret(t *testing.T) {
	for command, stored := range map[string]bool{
		"k6 run --vus 10 -e URL=http://localhost:8080 load.js":                  true,
		`curl -H "Authorization: Bearer $TOKEN" -u "ann:${PASS}" localhost:80`:  true,
		"PASSWORD=$PASSWORD go test ./auth -run TestToken && echo ok":           true,
		"ghz --insecure --call shop.Shop.Get -d '{\"id\": 1}' localhost:9090":   true,
		`curl -H 'Authorization: Bearer dr1ver-a' localhost:80`:                 false,
		"curl -u ann:dr1ver-b localhost:80":                                     false,
		"./producer --token 'dr1ver-c'":                                         false,
		"API_KEY=dr1ver-d k6 run load.js":                                       false,
		`ghz -d '{"password": "dr1ver-e"}' localhost:9090`:                      false,
		"./producer amqp://ann:dr1ver-f@localhost":                              false,
		`curl -H "X-Api-Key: dr1ver-g" -H "Accept: $TYPE" localhost:80/v1/item`: false,
	} {
		if got := maskCommand(command); (got == command) != stored || (!stored && got != redact.Mask) {
			t.Errorf("%s: got %s", command, got)
		}
	}
}

func TestADriverOnTheCommandLineReplacesTheLoadOfTheFile(t *testing.T) {
	var f rerunFlags
	cmd := new(cobra.Command)
	f.register(cmd)
	file := []config.Setting{{Key: "load", Values: []string{"localhost:1"}}, {Key: "bearer", Values: []string{"x"}}, {Key: "ready", Values: []string{"log:up"}}}
	if err := errors.Join(cmd.Flags().Parse([]string{"--driver", "k6 run a.js"}), applySettings(cmd.Flags(), file, ".")); err != nil {
		t.Fatal(err)
	}
	if p, err := f.program.program(".", &f.limits); err != nil || p.Driver == "" || p.Ready.Text != "up" || len(p.Load.Source.Requests) > 0 {
		t.Errorf("got %+v and %v", p, err)
	}
}
