package main

// Campaign is what an advertiser has booked.
type Campaign struct {
	ID         int
	Advertiser string
	Price      float64  // for a thousand views
	Countries  []string // none means everywhere
	Conditions []Condition
	// FirstDay and LastDay are dates such as 20260131. Zero leaves that end open.
	FirstDay, LastDay int
	Creative          Creative
	// HourlyBudget paces the spending over the hours of the week.
	HourlyBudget [7][24]float32
}

// Condition is a demand on one of a slot's attributes, such as age >= 18.
type Condition struct {
	Attribute string
	Op        string // <=, >= or =
	Value     string // as the advertiser typed it
}

// Creative is the advertisement itself.
type Creative struct {
	Title, ImageURL, ClickURL string
}

// Slot is a place on a page, and who is looking at it.
type Slot struct {
	Country    string
	Floor      float64           // the lowest price that the publisher takes
	Attributes map[string]string // age, width, height and so on
}

// Offer is a campaign's bid for a slot.
type Offer struct {
	Campaign   int     `json:"campaign"`
	Advertiser string  `json:"advertiser"`
	Price      float64 `json:"price"`
	Title      string  `json:"title"`
	ImageURL   string  `json:"image_url"`
	ClickURL   string  `json:"click_url"`
}

// Auction is the result for one slot.
type Auction struct {
	Matched int     `json:"matched"`
	Offers  []Offer `json:"offers"` // the best few, dearest first
}
