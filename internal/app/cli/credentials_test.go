package cli

import (
	"strings"
	"testing"

	"whet.example/whet/internal/traffic/load/kube"
)

func TestCredentialsForProfilesStayWithTheirHost(t *testing.T) {
	for _, c := range []struct {
		profiles, load, loadHeader string
		want                       string // the load's Authorization
	}{
		{"localhost:6060", "127.0.0.1:8080/a", "", "Bearer for-profiles"},
		{"unix:/run/a.sock", ":8080/a", "", "Bearer for-profiles"},
		{"https://a.test/admin", "https://A.test:8443/{{counter}}", "", "Bearer for-profiles"},
		{"https://a.test", "http://a.test", "", ""},
		{"a.test:6060", "b.test/a.test", "", ""},
		{"localhost:6060", "b.test", "", ""},
		{"a.test", "b.test", "Authorization: Bearer for-load", "Bearer for-load"},
		{"a.test", "a.test", "Authorization: Bearer for-load", "Bearer for-load"},
	} {
		f, notes := attachFlags{load: newLoadFlags(true, "")}, 0
		f.load.note = func(string, ...any) { notes++ }
		if c.loadHeader != "" {
			f.loadHeaders = []string{c.loadHeader}
		}
		if err := f.load.set.Parse([]string{"--load", c.load, "--bearer", "for-profiles", "-H", "Accept: a/b", "-H", "X-Id: {{counter}}"}); err != nil {
			t.Fatal(err)
		}
		o, err := f.options([]string{c.profiles})
		if err != nil {
			t.Fatal(err)
		}
		if sent := o.Load.Source.Entry(0).Header; sent.Get("Authorization") != c.want || sent.Get("Accept") != "a/b" || sent.Get("X-Id") != "1" {
			t.Errorf("%+v: the load sends %v", c, sent)
		}
		if o.Header.Get("Authorization") != "Bearer for-profiles" || o.Header.Get("X-Id") != "" {
			t.Errorf("%+v: the profiles get %v", c, o.Header)
		}
		if (notes == 1) != (c.want == "") {
			t.Errorf("%+v: %d notes", c, notes)
		}
	}
}

func TestOnlyAPlainURLIsInTheManifest(t *testing.T) {
	for url, plain := range map[string]bool{
		"shop:8080": true,
		"https://shop-7f9c2d.test/api/v2/lineItems/1234?sort=price&page=2": true,
		"shop/users/{{random 1 1000000000000}}?q=red%20shoes":              true,
		"shop/services/T000/B000/Xk3j9Qm2Lp8Zr5Vt7Wn1Yb4C":                 false,
		"shop/hook/3f2b8c1e-9d4a-4e6b-8a7c-1f2e3d4c5b6a":                   false,
		"shop/a?t=hunter2":              false,
		"shop?x=QwErTyUiOp":             false,
		"shop/a?code=839201":            false,
		"shop/a/zkqjwhxbvnmrtplsdfg":    false,
		"shop/api-key/opensesame/items": false,
	} {
		f, job := newLoadFlags(false, ""), &kube.Job{Name: "a", Secret: "a", Image: "a", Pods: 1}
		f.url = url
		if err := f.passTo(job); err != nil {
			t.Fatal(err)
		}
		manifest, err := job.Manifest()
		if err != nil || strings.Contains(manifest, url) != plain || strings.Contains(manifest, "$(WHET_URL)") == plain {
			t.Errorf("%s: %v\n%s", url, err, manifest)
		}
	}
}

func TestAShardsLogHasNoTokenFromItsPath(t *testing.T) {
	f := loadFlags{url: "shop-7f9c2d81a0b3c4d5e6.test/oauth2/Xk3j9Qm2Lp8Zr5Vt7Wn1Yb4C?id=1234567"}
	if got := f.maskedURL(); got != "shop-7f9c2d81a0b3c4d5e6.test/oauth2/[redacted]?id=1234567" {
		t.Errorf("got %s", got)
	}
}
