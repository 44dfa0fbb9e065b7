package main

import (
	"cmp"
	"encoding/json"
	"log"
	"net/http"
	"strconv"
)

func handleBid(m *Matcher) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		floor, err := strconv.ParseFloat(cmp.Or(query.Get("floor"), "0"), 64)
		if err != nil {
			http.Error(w, "floor must be a number", http.StatusBadRequest)
			return
		}
		slot := Slot{Country: query.Get("country"), Floor: floor, Attributes: make(map[string]string, len(query))}
		for name := range query {
			slot.Attributes[name] = query.Get(name)
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(m.Match(slot)); err != nil {
			log.Printf("writing the response: %v", err)
		}
	})
}
