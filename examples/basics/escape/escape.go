// Package escape shows what decides between the stack and the heap: not new or &, but where a pointer goes.
package escape

// Point is a place on a screen.
type Point struct{ X, Y int }

func (p *Point) centre(width, height int) { p.X, p.Y = width/2, height/2 }

// Margin calls new, and allocates nothing.
func Margin(width, height int) int {
	p := new(Point)
	p.centre(width, height)
	return min(p.X, p.Y)
}

// Centre declares a plain variable, and allocates it.
func Centre(width, height int) *Point {
	var p Point
	p.centre(width, height)
	return &p
}
