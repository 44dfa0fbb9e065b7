// Sieve finds primes with a chain of goroutines, one for each prime, each of which wakes the next.
package main

import (
	"flag"
	"fmt"
)

func count(out chan<- int) {
	for n := 2; ; n++ {
		out <- n
	}
}

func filter(in <-chan int, out chan<- int, prime int) {
	for n := range in {
		if n%prime != 0 {
			out <- n
		}
	}
}

func main() {
	primes := flag.Int("n", 1000, "which prime to find")
	flag.Parse()
	numbers, prime := make(chan int), 0
	go count(numbers)
	for range *primes {
		prime = <-numbers
		rest := make(chan int)
		go filter(numbers, rest, prime)
		numbers = rest
	}
	fmt.Println(prime)
}
