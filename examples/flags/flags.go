package main

import (
	"hash/fnv"
	"slices"
)

// User is whom the flags are evaluated for.
type User struct {
	ID      string `json:"id"`
	Country string `json:"country"`
	Plan    string `json:"plan"`
}

// Flag is a feature, and who gets it. An empty list admits everyone.
type Flag struct {
	Key       string
	Countries []string
	Plans     []string
	Percent   uint32
}

// Decision is a flag's value for one user.
type Decision struct {
	Key    string `json:"key"`
	On     bool   `json:"on"`
	Reason string `json:"reason"`
}

var catalogue = []Flag{
	{Key: "dark-mode", Percent: 100},
	{Key: "new-checkout", Percent: 25},
	{Key: "instant-search", Percent: 50},
	{Key: "audit-log", Plans: []string{"enterprise"}, Percent: 100},
	{Key: "bulk-export", Plans: []string{"pro", "enterprise"}, Percent: 100},
	{Key: "sepa-debit", Countries: []string{"DE", "FR", "NL"}, Percent: 100},
	{Key: "same-day-delivery", Countries: []string{"US", "DE"}, Percent: 10},
	{Key: "old-dashboard", Percent: 0},
}

// Evaluate gives a user the same answer each time.
func (f *Flag) Evaluate(u *User) Decision {
	switch {
	case len(f.Countries) > 0 && !slices.Contains(f.Countries, u.Country):
		return Decision{Key: f.Key, Reason: "country"}
	case len(f.Plans) > 0 && !slices.Contains(f.Plans, u.Plan):
		return Decision{Key: f.Key, Reason: "plan"}
	}
	return Decision{Key: f.Key, On: bucket(f.Key, u.ID) < f.Percent, Reason: "rollout"}
}

// bucket spreads users over 0 to 99, in another way for each flag.
func bucket(key, id string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(key))
	h.Write([]byte(id))
	return h.Sum32() % 100
}
