// Gen writes a made-up book to standard output.
package main

import (
	"flag"
	"log"
	"os"

	"whet.example/whet/examples/wordcount/prose"
)

func main() {
	size := flag.Uint("bytes", 1_200_000, "length of the book")
	flag.Parse()
	if _, err := os.Stdout.Write(prose.Text(int(*size))); err != nil {
		log.Fatal(err)
	}
}
