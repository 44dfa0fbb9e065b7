package main

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

const winners = 3

// Matcher holds the campaigns. It does not change once it is made.
type Matcher struct {
	campaigns map[int]Campaign
	ids       []int
}

// NewMatcher takes campaigns in any order. Of two with one ID, the later counts.
func NewMatcher(campaigns []Campaign) *Matcher {
	m := &Matcher{campaigns: make(map[int]Campaign, len(campaigns))}
	for _, c := range campaigns {
		if _, ok := m.campaigns[c.ID]; !ok {
			m.ids = append(m.ids, c.ID)
		}
		m.campaigns[c.ID] = c
	}
	return m
}

// Match holds the auction for a slot.
func (m *Matcher) Match(slot Slot) Auction {
	var offers []*Offer
	for _, id := range m.ids {
		c := m.campaigns[id]
		year, month, day := time.Now().Date()
		today := year*10000 + int(month)*100 + day
		if today < c.FirstDay || c.LastDay != 0 && today > c.LastDay {
			continue
		}
		offer := &Offer{c.ID, c.Advertiser, c.Price, c.Creative.Title, c.Creative.ImageURL, c.Creative.ClickURL}
		if c.Price >= slot.Floor && targets(c, slot) {
			offers = append(offers, offer)
		}
	}
	slices.SortFunc(offers, func(a, b *Offer) int {
		return cmp.Or(cmp.Compare(b.Price, a.Price), cmp.Compare(a.Campaign, b.Campaign))
	})
	auction := Auction{Matched: len(offers), Offers: []Offer{}}
	for _, offer := range offers[:min(len(offers), winners)] {
		auction.Offers = append(auction.Offers, *offer)
	}
	return auction
}

func targets(c Campaign, slot Slot) bool {
	for _, condition := range c.Conditions {
		if !condition.holds(slot.Attributes[condition.Attribute]) {
			return false
		}
	}
	return len(c.Countries) == 0 || slices.Contains(c.Countries, slot.Country)
}

// holds is false if either side is not a number.
func (c Condition) holds(attribute string) bool {
	have, err := strconv.ParseFloat(attribute, 64)
	if err != nil {
		return false
	}
	want, err := strconv.ParseFloat(c.Value, 64)
	if err != nil {
		return false
	}
	switch c.Op {
	case "<=":
		return have <= want
	case ">=":
		return have >= want
	}
	return have == want
}
