// Heap draws pages, and keeps a thumbnail of each. One line allocates the most, and another holds the most.
package main

import (
	"flag"
	"fmt"
)

const pageSize, thumbnailSize = 256 << 10, 8 << 10

var thumbnails = map[int][]byte{}

// draw fills a page with noise.
func draw(number int) []byte {
	page := make([]byte, pageSize)
	shade := uint32(number)
	for i := range page {
		shade = shade*1664525 + 1013904223
		page[i] = byte(shade >> 24)
	}
	return page
}

func shrink(page []byte) []byte {
	small := make([]byte, thumbnailSize)
	for i := range small {
		small[i] = page[i*(pageSize/thumbnailSize)]
	}
	return small
}

func main() {
	pages := flag.Int("pages", 8000, "how many pages to draw")
	flag.Parse()
	for number := range *pages {
		thumbnails[number] = shrink(draw(number))
	}
	fmt.Println(len(thumbnails), "thumbnails")
}
