package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

var (
	markets = []string{"US", "DE", "FR", "GB", "BR", "IN", "JP", "PL", "MX", "ES", "IT", "CA"}
	sizes   = [][2]string{{"300", "250"}, {"728", "90"}, {"160", "600"}, {"320", "50"}}
)

// inventory stands in for a database. It makes up the same campaigns each time.
func inventory(n int) []Campaign {
	random := rand.New(rand.NewPCG(1, 2))
	campaigns := make([]Campaign, n)
	for i := range campaigns {
		size, youngest := sizes[random.IntN(len(sizes))], 13+random.IntN(25)
		c := Campaign{
			ID:         1000 + i,
			Advertiser: fmt.Sprintf("shop-%d.example", random.IntN(300)),
			Price:      float64(10+random.IntN(990)) / 100,
			Countries:  []string{markets[random.IntN(len(markets))]},
			FirstDay:   20200101,
			Conditions: []Condition{
				{"age", ">=", strconv.Itoa(youngest)},
				{"age", "<=", strconv.Itoa(youngest + 10 + random.IntN(40))},
				{"width", "=", size[0]},
				{"height", "=", size[1]},
			},
		}
		c.Creative = Creative{
			Title:    fmt.Sprintf("Offer %d", c.ID),
			ImageURL: fmt.Sprintf("https://%s/%d.png", c.Advertiser, c.ID),
			ClickURL: fmt.Sprintf("https://%s/?campaign=%d", c.Advertiser, c.ID),
		}
		switch kind := random.IntN(200); {
		case kind == 0:
			c.Countries = nil
		case kind < 20:
			c.LastDay = 20201231
		}
		campaigns[i] = c
	}
	return campaigns
}
