package cli

import "github.com/spf13/cobra"

func (a *app) mirrorCommand() *cobra.Command { return &cobra.Command{Use: "mirror"} }
