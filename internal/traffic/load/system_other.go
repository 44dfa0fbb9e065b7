//go:build !linux

package load

import (
	"net"
	"time"
)

func acknowledged(net.Conn) int64 { return -1 }

func isSilent(net.Conn) bool { return false }

func exchanger(*socket) func(request, buffer []byte) (int, error) { return nil }

func preciseSleep(d time.Duration) { time.Sleep(d) }
