package traffic

import (
	"fmt"
	"testing"
)

func TestRoutesKeepOnlyKnownWords(t *testing.T) {
	var targets []Target
	for _, path := range []string{"/users/alice", "/", "/users/bob?a=1"} {
		targets = append(targets, Target{Method: "GET", URL: "http://127.0.0.1:1" + path})
	}
	source, err := NewSource(targets, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(source.RoutesIn(map[string]bool{"users": true})); got != "[GET /users/{id} GET /] [0 1 0]" {
		t.Errorf("got %s", got)
	}
}
