//go:build slow && unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestSlowScripts is TestScripts for the scripts that profile or time for real, or that build many variants.
func TestSlowScripts(t *testing.T) {
	// Under nohup, whet would inherit the order to ignore a hangup, and a script would wait for one forever.
	// A signal that is caught here is not ignored there.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	params := scriptParams(t)
	params.Dir = "testdata/slow"
	testscript.Run(t, params)
}
