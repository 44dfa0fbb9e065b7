package instrument

import (
	"errors"

	"whet.example/whet/internal/proof/change"
)

// Prepare chooses the ops of a change, and writes both versions' overlays.
func Prepare(c *change.Change, o Options) (*Plan, error) {
	return nil, errors.ErrUnsupported
}
