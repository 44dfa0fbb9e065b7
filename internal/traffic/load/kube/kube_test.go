package kube

import (
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
)

func TestValidName(t *testing.T) {
	for name, want := range map[string]bool{
		"a": true, "shop-load-2": true, strings.Repeat("a", 52): true,
		"": false, "Shop": false, "-a": false, "a-": false, "a.b": false, "a\n": false, strings.Repeat("a", 53): false,
	} {
		if ValidName(name) != want {
			t.Errorf("%q: want %t", name, want)
		}
	}
}

func TestManifest(t *testing.T) {
	j := &Job{Name: "shop", Image: "whet:v1", Pods: 3, Deadline: 2 * time.Minute, Secret: "keys", Steps: []string{"apply\nkind: Pod"}}
	j.Add("/a?b=$(HOME)\"\n\u2028")
	j.AddValue("--header=X-$: ", result.Need{Key: "header-1"})
	j.AddFile("--csv=", result.Need{Key: "csv"})
	manifest, err := j.Manifest()
	if err != nil {
		t.Fatal(err)
	}
	oneLine := strings.Join(strings.Fields(manifest), " ")
	for _, want := range []string{
		`# apply?kind: Pod apiVersion: batch/v1`,
		`completions: 3 parallelism: 3`,
		`activeDeadlineSeconds: 120`,
		`- "--shard=$(JOB_COMPLETION_INDEX)/3" - "/a?b=$$(HOME)\"\n\u2028" - "--header=X-$$: $(WHET_HEADER_1)" - "--csv=/etc/whet/csv" env:`,
		`- name: WHET_HEADER_1 valueFrom: secretKeyRef: name: "keys" key: "header-1"`,
		`secretName: "keys" items: - key: "csv" path: "csv"`,
	} {
		if !strings.Contains(oneLine, want) {
			t.Errorf("%s is not in\n%s", want, manifest)
		}
	}
}

func TestAPlainJobNeedsNoSecretAndHasNoDeadline(t *testing.T) {
	manifest, err := (&Job{Name: "shop", Image: "whet:v1", Pods: 1}).Manifest()
	if err != nil || strings.Contains(manifest, "secret") || strings.Contains(manifest, "volume") || strings.Contains(manifest, "Deadline") {
		t.Errorf("got %v and\n%s", err, manifest)
	}
}
