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

func TestOnlySecretVariablesAreMasked(t *testing.T) {
	masker := fromEnv([]string{"GH_TOKEN=ghp_abcdef", "USE_TOKEN=1", "TOKEN_FILE=/run/token", "HOME=/home/someone"})
	if got := masker.Replace("ghp_abcdef 1 /run/token /home/someone"); got != Mask+" 1 /run/token /home/someone" {
		t.Errorf("got %q", got)
	}
}
