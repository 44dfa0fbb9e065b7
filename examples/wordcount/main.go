// Wordcount prints the number of lines, words and bytes in each file, as wc does.
package main

import (
	"fmt"
	"log"
	"os"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: wordcount FILE...")
	}
	for _, name := range os.Args[1:] {
		c, err := countFile(name)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(c.Lines, c.Words, c.Bytes, name)
	}
}
