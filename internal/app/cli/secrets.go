package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/base/redact"
)

// learnSecrets masks, from now on, the secrets on a command line: the program or a server may repeat them.
// whet's own flags are read one value at a time, because their names, such as --key, say nothing of secrets.
func learnSecrets(cmd *cobra.Command, args []string) {
	redact.Arguments(args)
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			redact.Arguments([]string{value})
		}
	})
}
