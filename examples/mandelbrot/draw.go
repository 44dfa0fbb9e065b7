package main

import (
	"image"
	"image/color"
	"sync"
)

const mostSteps = 1000

// shade is how soon a point escapes from the Mandelbrot set.
func shade(c complex128) color.Gray {
	var z complex128
	for step := range mostSteps {
		if z = z*z + c; real(z)*real(z)+imag(z)*imag(z) > 4 {
			return color.Gray{Y: uint8(255 - min(step*6, 200))}
		}
	}
	return color.Gray{}
}

func drawPixel(m *image.Gray, at image.Point) {
	size := float64(m.Rect.Dx())
	m.SetGray(at.X, at.Y, shade(complex(3*float64(at.X)/size-2.2, 3*float64(at.Y)/size-1.5)))
}

func drawRow(m *image.Gray, y int) {
	for x := range m.Rect.Dx() {
		drawPixel(m, image.Pt(x, y))
	}
}

// modes are six ways to draw the same image.
var modes = map[string]func(m *image.Gray, workers int){
	"serial":         serial,
	"pixel":          goroutinePerPixel,
	"row":            goroutinePerRow,
	"pixel-workers":  func(m *image.Gray, workers int) { feedPixels(m, workers, 0) },
	"pixel-buffered": func(m *image.Gray, workers int) { feedPixels(m, workers, m.Rect.Dx()) },
	"row-workers":    feedRows,
}

func serial(m *image.Gray, _ int) {
	for y := range m.Rect.Dy() {
		drawRow(m, y)
	}
}

func goroutinePerPixel(m *image.Gray, _ int) {
	var wg sync.WaitGroup
	for y := range m.Rect.Dy() {
		for x := range m.Rect.Dx() {
			wg.Go(func() { drawPixel(m, image.Pt(x, y)) })
		}
	}
	wg.Wait()
}

func goroutinePerRow(m *image.Gray, _ int) {
	var wg sync.WaitGroup
	for y := range m.Rect.Dy() {
		wg.Go(func() { drawRow(m, y) })
	}
	wg.Wait()
}

func feedPixels(m *image.Gray, workers, buffer int) {
	pixels := make(chan image.Point, buffer)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for at := range pixels {
				drawPixel(m, at)
			}
		})
	}
	for y := range m.Rect.Dy() {
		for x := range m.Rect.Dx() {
			pixels <- image.Pt(x, y)
		}
	}
	close(pixels)
	wg.Wait()
}

func feedRows(m *image.Gray, workers int) {
	rows := make(chan int)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for y := range rows {
				drawRow(m, y)
			}
		})
	}
	for y := range m.Rect.Dy() {
		rows <- y
	}
	close(rows)
	wg.Wait()
}
