// Mandelweb serves a Mandelbrot image, with a task for each request, and its profiles under /debug/pprof.
package main

import (
	"flag"
	"image"
	"image/png"
	"log"
	"net/http"
	_ "net/http/pprof"
	"runtime/trace"
)

const size, mostSteps = 256, 1000

func draw() *image.Gray {
	m := image.NewGray(image.Rect(0, 0, size, size))
	for i := range m.Pix {
		c, z := complex(3*float64(i%size)/size-2.2, 3*float64(i/size)/size-1.5), 0i
		for step := range mostSteps {
			if z = z*z + c; real(z)*real(z)+imag(z)*imag(z) > 4 {
				m.Pix[i] = uint8(255 - min(step*6, 200))
				break
			}
		}
	}
	return m
}

func serve(w http.ResponseWriter, r *http.Request) {
	ctx, task := trace.NewTask(r.Context(), "request")
	defer task.End()
	trace.Log(ctx, "path", r.URL.Path)
	var m *image.Gray
	trace.WithRegion(ctx, "draw", func() { m = draw() })
	defer trace.StartRegion(ctx, "encode").End()
	w.Header().Set("Content-Type", "image/png")
	_ = png.Encode(w, m) // it fails only if the client has gone
}

func main() {
	address := flag.String("addr", "localhost:8080", "where to listen")
	flag.Parse()
	http.HandleFunc("GET /mandelbrot", serve)
	log.Fatal(http.ListenAndServe(*address, nil))
}
