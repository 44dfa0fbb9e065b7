// Whet finds what makes a Go program slow, fixes it, and proves the fix.
package main

import (
	"os"

	"whet.example/whet/internal/app/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
