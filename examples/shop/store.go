package main

import (
	"context"
	"database/sql"
	"errors"

	_ "github.com/mattn/go-sqlite3" // the driver
)

// Product is something that the shop sells.
type Product struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Cents int    `json:"cents"`
	Brand string `json:"brand"`

	brandID int
}

// Order is one purchase.
type Order struct {
	ID      int `json:"id"`
	Product int `json:"product"`
	Day     int `json:"day"`
}

// Store reads the shop's database.
type Store struct{ db *sql.DB }

// OpenStore makes a database in memory, and fills it.
func OpenStore() (*Store, error) {
	db, err := sql.Open("sqlite3", ":memory:")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // Each connection would have a database of its own.
	if _, err := db.Exec(schema); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{db}, nil
}

// Product returns one product.
func (s *Store) Product(ctx context.Context, id int) (Product, error) {
	const query = "SELECT p.id, p.name, p.cents, b.name FROM products p JOIN brands b ON b.id = p.brand_id WHERE p.id = ?"
	var p Product
	err := s.db.QueryRowContext(ctx, query, id).Scan(&p.ID, &p.Name, &p.Cents, &p.Brand)
	return p, err
}

// ProductsAfter returns a page of the catalogue.
func (s *Store) ProductsAfter(ctx context.Context, id int) ([]Product, error) {
	const query = "SELECT id, name, cents, brand_id FROM products WHERE id > ? ORDER BY id LIMIT 100"
	products, err := collect(ctx, s.db, query, id, func(p *Product) []any { return []any{&p.ID, &p.Name, &p.Cents, &p.brandID} })
	if err != nil {
		return nil, err
	}
	for i, p := range products {
		if products[i].Brand, err = s.brandName(ctx, p.brandID); err != nil {
			return nil, err
		}
	}
	return products, nil
}

func (s *Store) brandName(ctx context.Context, id int) (name string, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT name FROM brands WHERE id = ?", id).Scan(&name)
	return name, err
}

// OrdersOf returns a customer's latest orders.
func (s *Store) OrdersOf(ctx context.Context, customer int) ([]Order, error) {
	const query = "SELECT id, product_id, day FROM orders WHERE customer_id = ? ORDER BY day DESC LIMIT 10"
	return collect(ctx, s.db, query, customer, func(o *Order) []any { return []any{&o.ID, &o.Product, &o.Day} })
}

// collect runs a query with one argument, and reads each row into the fields of a new T.
func collect[T any](ctx context.Context, db *sql.DB, query string, argument int, fields func(*T) []any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, argument)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err has the error.
	all := []T{}
	for rows.Next() {
		var item T
		if err := rows.Scan(fields(&item)...); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}
