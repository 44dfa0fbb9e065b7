package main

import (
	"math/rand"
	"time"

	"whetproof/system"
)

var shared int

// race has a data race, which would not show if the hooks on the clock and on randomness ordered goroutines.
func race() {
	useHooks := func() {
		time.NewTimer(time.Until(time.Now().Add(time.Hour))).Stop()
		rand.Int()
	}
	useHooks()
	done := make(chan bool, 2)
	go func() {
		shared++
		useHooks()
		done <- true
	}()
	go func() {
		system.Sleep(10 * time.Millisecond)
		useHooks()
		shared++
		done <- true
	}()
	<-done
	<-done
}
