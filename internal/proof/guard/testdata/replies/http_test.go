package replies

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"whetproof/system"
)

const (
	gotUser = "GET http://127.0.0.1/users/7?token=(hash HASH) with Authorization: (hash HASH)"
	posted  = `POST http://127.0.0.1/users with Content-Type: text/plain and the body "Ann"`
)

var (
	serverURL string
	served    atomic.Int64
)

func realHTTP() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		sent, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Sent", string(sent))
		fmt.Fprint(w, `{"age": 31, "nick": "ann"}`)
	}))
	serverURL = server.URL
	must(getUser(7))
	must(post())
}

func getUser(id int) (string, error) {
	req := must(http.NewRequest("GET", fmt.Sprintf("%s/users/%d?token=sesame", serverURL, id), nil))
	req.SetBasicAuth("ann", "sesame")
	return content(http.DefaultClient.Do(req))
}

func post() (string, error) {
	return content(http.Post(serverURL+"/users", "text/plain", strings.NewReader("Ann")))
}

func content(resp *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("X-Sent"), string(body)), err
}

func TestResponsesAreReplayed(t *testing.T) {
	wantList(t, withoutHashes(recorded["http"]), gotUser, posted+"!")
	system.Reset("")
	want(t, must(getUser(7)), `200 {"age": 31, "nick": "ann"}`)
	want(t, must(post()), `200 Ann{"age": 31, "nick": "ann"}`)
	wantList(t, texts(system.Take()), recorded["http"]...)
	want(t, served.Load(), 2)
}

func TestInventedResponses(t *testing.T) {
	answers := dependsOnRequestAndEpoch(t, func(i int) string { return must(getUser(100 + i)) }, func() { must(post()) })
	if !slices.ContainsFunc(answers, func(answer string) bool { return answer >= "400" }) {
		t.Error("no answer has an error status")
	}
	for _, answer := range answers {
		var user struct {
			Age  int
			Nick string
		}
		if body, ok := strings.CutPrefix(answer, "200 "); ok && (json.Unmarshal([]byte(body), &user) != nil || user.Nick == "") {
			t.Errorf("%s is not like the recorded response", body)
		}
	}
	want(t, served.Load(), 2)
}

func TestRequestsFail(t *testing.T) {
	eachFailureShows(t, 2, func() error {
		_, err := getUser(7)
		return err
	})
}

func TestOpenBodyShows(t *testing.T) {
	system.Reset("")
	must(http.Post(serverURL+"/users", "text/plain", strings.NewReader("Ann")))
	wantRequests(t, posted+"!", "leaves the body of POST http://127.0.0.1/users open~")
}
