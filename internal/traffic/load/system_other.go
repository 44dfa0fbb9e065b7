//go:build !linux

package load

import (
	"net"
	"time"
)

func exchanger(net.Conn) func(request, buffer []byte) (int, error) { return nil }

func nap(d time.Duration) { time.Sleep(d) }
