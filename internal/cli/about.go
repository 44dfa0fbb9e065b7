package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// aboutCommands are the commands that speak of whet itself.
func (a *app) aboutCommands() []*cobra.Command { return nil }

func ownVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version + " " + info.GoVersion
	}
	return "(unknown)"
}
