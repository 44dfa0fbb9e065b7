package redact

import (
	"slices"
	"testing"
)

func TestArgs(t *testing.T) {
	got := Args([]string{"-ldflags=-X main.apiKey=abc -s", "-password", "hunter2", "-db=postgres://me:pw@db/x", "-tags=fast", "-token", "-v"})
	want := []string{"-ldflags=-X main.apiKey=" + Mask + " -s", "-password", Mask, "-db=postgres://me:" + Mask + "@db/x", "-tags=fast", "-token", "-v"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestLoginsInArguments(t *testing.T) {
	got := Args([]string{"root:p@ss@tcp(db:3306)/x", "-dsn=root:pw@/x", "-db-pass", "pw", "-pwd=pw", "-bypass", "on", "http://host:80/@me", "golang.org/x/tools@v1"})
	want := []string{"root:" + Mask + "@tcp(db:3306)/x", "-dsn=root:" + Mask + "@/x", "-db-pass", Mask, "-pwd=" + Mask, "-bypass", "on", "http://host:80/@me", "golang.org/x/tools@v1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlySecretVariablesAreMasked(t *testing.T) {
	secrets := fromEnv([]string{"GH_TOKEN=ghp_abcdef", "USE_TOKEN=1", "TOKEN_FILE=/run/token", "HOME=/home/someone"})
	if !slices.Equal(secrets, []string{"ghp_abcdef"}) {
		t.Errorf("got %q", secrets)
	}
}

func TestCredentialsInHeadersAreMaskedWhereverTheyShow(t *testing.T) {
	Headers(map[string][]string{"Authorization": {"Bearer opensesame"}, "X-Api-Key": {"k-123456"}, "Accept": {"text/html"}})
	if got := Text("opensesame k-123456 text/html"); got != Mask+" "+Mask+" text/html" {
		t.Errorf("got %q", got)
	}
}
