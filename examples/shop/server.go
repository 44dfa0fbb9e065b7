package main

import (
	"database/sql"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"strconv"
)

// NewServer returns the shop's routes.
func NewServer(store *Store) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /products", func(w http.ResponseWriter, r *http.Request) {
		products, err := store.ProductsAfter(r.Context(), number(r.FormValue("after")))
		reply(w, products, err)
	})
	mux.HandleFunc("GET /products/{id}", func(w http.ResponseWriter, r *http.Request) {
		product, err := store.Product(r.Context(), number(r.PathValue("id")))
		reply(w, product, err)
	})
	mux.HandleFunc("GET /customers/{id}/orders", func(w http.ResponseWriter, r *http.Request) {
		orders, err := store.OrdersOf(r.Context(), number(r.PathValue("id")))
		reply(w, orders, err)
	})
	return mux
}

// number takes text that is no number for 0, which is the id of nothing.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func reply(w http.ResponseWriter, value any, err error) {
	switch {
	case errors.Is(err, sql.ErrNoRows):
		http.Error(w, "not found", http.StatusNotFound)
	case err != nil:
		http.Error(w, "the database failed", http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(value); err != nil {
			log.Print(err)
		}
	}
}
