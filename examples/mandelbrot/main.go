// Mandelbrot draws one image in six ways, for whet trace to tell apart.
package main

import (
	"errors"
	"flag"
	"fmt"
	"image"
	"image/png"
	"log"
	"maps"
	"os"
	"runtime"
	"runtime/trace"
	"slices"
	"strings"
)

func main() {
	names := strings.Join(slices.Sorted(maps.Keys(modes)), ", ")
	mode := flag.String("mode", "serial", "how to share the work: "+names)
	workers := flag.Int("workers", runtime.GOMAXPROCS(0), "how many, in the modes that have workers")
	size := flag.Int("size", 1024, "the image's width and height")
	output := flag.String("o", "", "write the image to this PNG file")
	tracePath := flag.String("trace", "", "write an execution trace of the drawing to this file")
	flag.Parse()
	log.SetFlags(0)
	if modes[*mode] == nil || *workers < 1 || *size < 1 {
		log.Fatalf("-mode is one of %s; -workers and -size are 1 or more", names)
	}
	m := image.NewGray(image.Rect(0, 0, *size, *size))
	err := traced(*tracePath, func() { modes[*mode](m, *workers) })
	if err == nil && *output != "" {
		err = save(*output, m)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func traced(path string, work func()) error {
	if path == "" {
		work()
		return nil
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = trace.Start(f); err == nil {
		work()
		trace.Stop()
	}
	return errors.Join(err, f.Close())
}

func save(path string, m image.Image) error {
	f, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("saving the image: %w", err)
	}
	return errors.Join(png.Encode(f, m), f.Close())
}
