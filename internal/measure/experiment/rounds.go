package experiment

import (
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
)

// CheckRounds refuses a number of rounds that a user may not ask for.
func CheckRounds(rounds int) error {
	if rounds < FewestRounds || rounds > MostRounds {
		return fault.New("--rounds must be from %d to %s", FewestRounds, unit.Count(MostRounds)).
			Try("fewer give no interval; to bound the time, use --budget")
	}
	return nil
}
