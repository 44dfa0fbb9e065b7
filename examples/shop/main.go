// Shop is a small service with a database. One of its pages makes a query for each row, and another lacks an index.
package main

import (
	"flag"
	"log"
	"net/http"
)

func main() {
	address := flag.String("addr", "localhost:8080", "the address to listen on")
	flag.Parse()
	store, err := OpenStore()
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(*address, NewServer(store)))
}
