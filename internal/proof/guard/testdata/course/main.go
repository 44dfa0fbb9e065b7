package main

import (
	"fmt"
	"os"
	"whetproof/hook"
	_ "whetproof/system"
)

func init() {
	hook.Starting = func() { fmt.Println("starting") }
	hook.Test = func(name string) { fmt.Printf("test %q\n", name) }
	hook.Exiting = func() { fmt.Println("exiting") }
}

func main() {
	var number uint64
	var text string
	hook.CompareInts = func(a, b uint64, size int, pc uint) { number |= a | b }
	hook.CompareTexts = func(a, b string, pc uint) { text = a + b }
	matches := len(os.Args) == 4096 || os.Args[0] == "sesame"
	hook.CompareInts, hook.CompareTexts = nil, nil
	fmt.Println(matches, number&4096, text[len(text)-6:], len(hook.Counters()) > 0)
	os.Exit(0)
}
