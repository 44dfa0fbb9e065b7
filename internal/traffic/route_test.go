package traffic

import "testing"

func TestRoutes(t *testing.T) {
	r := &Routes{}
	for uri, want := range map[string]string{
		"/?a=1":                                   "GET /",
		"/v2/users/17/oauth2":                     "GET /v2/users/{id}/oauth2",
		"/day/2026-01-02/":                        "GET /day/{id}/",
		"/o/ord_12/a@b.test":                      "GET /o/{id}/{id}",
		"/k/01ARZ3NDEKTSV4RRFFQ69G":               "GET /k/{id}",
		"/u/123e4567-e89b-12d3-a456-426614174000": "GET /u/{id}",
	} {
		if got := r.Of("GET", uri); got != want {
			t.Errorf("%s: got %s", uri, got)
		}
	}
	for i := range 5000 {
		r.Of("GET", "/"+string(rune('a'+i%40))+"/"+string(rune('A'+i/40)))
	}
	if len(r.known) > MostRoutes {
		t.Errorf("there are %d routes", len(r.known))
	}
}
