//go:build !unix

package harness

import (
	"time"

	"whet.example/whet/internal/proof/inside/system"
)

// spent stands for the CPU time of the process.
func spent() time.Duration { return time.Duration(system.Now()) }
