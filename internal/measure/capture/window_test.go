package capture

import (
	"testing"
	"time"
)

func TestALightServiceIsProfiledForLonger(t *testing.T) {
	for _, c := range []struct {
		window, want time.Duration
		cores        float64
	}{
		{4 * time.Second, 4 * time.Second, 1.5},
		{4 * time.Second, 8 * time.Second, 0.25},
		{4 * time.Second, 12 * time.Second, 0},
		{time.Second, time.Second, 0.1},
	} {
		if got := lengthened(c.window, c.cores); got != c.want {
			t.Errorf("%v at %v cores: got %v, want %v", c.window, c.cores, got, c.want)
		}
	}
}
