package main

import (
	"fmt"
	"slices"

	"shop"
)

func checksum(text string) (sum uint32) {
	for i := range 20_000 * len(text) {
		sum = sum*31 + uint32(i)
	}
	return sum
}

func main() {
	fmt.Println(checksum(shop.Join(slices.Repeat([]string{"some words"}, 1500))))
}
