//go:build !race

package harness

func raceCount() int { return 0 }
