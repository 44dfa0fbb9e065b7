package cli

import "github.com/spf13/cobra"

// fleetCommands are the commands that talk to a profile store.
func (a *app) fleetCommands() []*cobra.Command { return nil }
