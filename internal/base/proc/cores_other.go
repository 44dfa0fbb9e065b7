//go:build !linux

package proc

import "errors"

// CurrentCore is known only on Linux.
func CurrentCore() int { return 0 }

func pinThread([]int) (unpin func(), err error) { return nil, errors.ErrUnsupported }
