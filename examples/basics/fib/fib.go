// Package fib computes Fibonacci numbers.
package fib

// Fib returns the nth Fibonacci number, and n itself below 2.
func Fib(n int) int {
	if n < 2 {
		return n
	}
	return Fib(n-1) + Fib(n-2)
}
