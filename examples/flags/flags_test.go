package main

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const someone = `{"id":"u1","country":"DE","plan":"pro"}`

func post(handler http.Handler, body, encoding string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, "/v1/evaluate", strings.NewReader(body))
	r.Header.Set("Accept-Encoding", encoding)
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

func TestEvaluate(t *testing.T) {
	var got response
	if err := json.NewDecoder(post(routes(catalogue), someone, "").Body).Decode(&got); err != nil {
		t.Fatal(err)
	}
	on := map[string]bool{}
	for _, d := range got.Flags {
		on[d.Key] = d.On
	}
	for key, want := range map[string]bool{"dark-mode": true, "audit-log": false, "bulk-export": true, "sepa-debit": true, "old-dashboard": false} {
		if on[key] != want {
			t.Errorf("%s is %v", key, on[key])
		}
	}
	if got := post(routes(catalogue), "{}", "").Code; got != http.StatusBadRequest {
		t.Errorf("a user with no id gave status %d", got)
	}
}

func TestRolloutReachesItsShare(t *testing.T) {
	flag, on := Flag{Key: "new-checkout", Percent: 25}, 0
	for i := range 4000 {
		if flag.Evaluate(&User{ID: strconv.Itoa(i)}).On {
			on++
		}
	}
	if on < 900 || on > 1100 {
		t.Errorf("on for %d of 4000 users", on)
	}
}

func TestCompressionKeepsTheBody(t *testing.T) {
	handler := routes(catalogue)
	var clients sync.WaitGroup
	for i := range 8 {
		clients.Go(func() {
			user := `{"id":"u` + strconv.Itoa(i) + `"}`
			body, err := gzip.NewReader(post(handler, user, "gzip").Body)
			if err != nil {
				t.Error(err)
				return
			}
			got, err := io.ReadAll(body)
			if want := post(handler, user, "").Body.String(); err != nil || string(got) != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
	clients.Wait()
}

func BenchmarkEvaluate(b *testing.B) {
	handler := routes(catalogue)
	r := httptest.NewRequest(http.MethodPost, "/v1/evaluate", nil)
	r.Header.Set("Accept-Encoding", "gzip")
	for b.Loop() {
		r.Body = io.NopCloser(strings.NewReader(someone))
		handler.ServeHTTP(httptest.NewRecorder(), r)
	}
}
