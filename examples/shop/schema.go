package main

// schema makes the tables, and fills them with 40 brands, 1,000 products and 60,000 orders of 5,000 customers.
const schema = `
CREATE TABLE brands (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE products (id INTEGER PRIMARY KEY, brand_id INTEGER NOT NULL REFERENCES brands, name TEXT NOT NULL, cents INTEGER NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, product_id INTEGER NOT NULL REFERENCES products, day INTEGER NOT NULL);

CREATE TEMP VIEW numbers AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 60000) SELECT i FROM n;
INSERT INTO brands SELECT i, 'Brand ' || i FROM numbers LIMIT 40;
INSERT INTO products SELECT i, 1 + i % 40, 'Product ' || i, 100 + i * 37 % 9900 FROM numbers LIMIT 1000;
INSERT INTO orders SELECT i, 1 + i * 7 % 5000, 1 + i * 13 % 1000, i / 100 FROM numbers;
`
