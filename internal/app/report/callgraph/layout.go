package callgraph

import (
	"cmp"
	"slices"
)

// The layout is the usual one in layers: rank, order, place. It is ours because Graphviz as a
// library is compiled when a program starts, which would add 40 to 800 ms to every command.

// point is a place in the drawing.
type point struct{ x, y float64 }

// box is a function, or a bend where a call passes through a layer.
type box struct {
	point         // its centre
	width, height float64
	rank          int
	up, down      []link
}

type link struct {
	to     *box
	weight float64
}

// route is the boxes that a call passes, from the top down.
type route struct {
	boxes    []*box
	reversed bool // it goes against the flow, to close a cycle
}

type edge struct {
	from, to int
	weight   float64
	room     float64 // that its label needs
}

const (
	boxGap   = 18.0
	layerGap = 26.0
	margin   = 20.0
)

// arrange places boxes, and returns each edge's route and the size of the whole. Edges come heaviest first.
func arrange(boxes []*box, edges []edge) ([]route, point) {
	routes := make([]route, len(edges))
	below := make([][]int, len(boxes))
	for i, e := range edges {
		routes[i].reversed = reaches(below, e.to, e.from, make([]bool, len(boxes)))
		if routes[i].reversed {
			edges[i].from, edges[i].to = e.to, e.from
		}
		below[edges[i].from] = append(below[edges[i].from], edges[i].to)
	}
	rank(boxes, edges)
	var layers [][]*box
	for i, e := range edges {
		path := []*box{boxes[e.from]}
		for r := boxes[e.from].rank + 1; r < boxes[e.to].rank; r++ {
			path = append(path, &box{rank: r})
		}
		path[1].width, path[1].height = 2*e.room, 12 // the label is to the right of the first bend
		routes[i].boxes = append(path, boxes[e.to])
		for j, b := range routes[i].boxes[1:] {
			above := routes[i].boxes[j]
			above.down, b.up = append(above.down, link{b, e.weight}), append(b.up, link{above, e.weight})
		}
	}
	// Depth first, so that a tree starts with no crossings.
	seen := map[*box]bool{}
	var visit func(*box)
	visit = func(b *box) {
		if seen[b] {
			return
		}
		for seen[b] = true; len(layers) <= b.rank; {
			layers = append(layers, nil)
		}
		layers[b.rank] = append(layers[b.rank], b)
		for _, l := range b.down {
			visit(l.to)
		}
	}
	for _, b := range boxes {
		if len(b.up) == 0 {
			visit(b)
		}
	}
	order(layers)
	return routes, place(layers)
}

func reaches(below [][]int, from, to int, seen []bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(below[from], func(next int) bool { return reaches(below, next, to, seen) })
}

// rank puts each function below all its callers, with a layer between for labels, and each root just above its callees.
func rank(boxes []*box, edges []edge) {
	for moved := true; moved; {
		moved = false
		for _, e := range edges {
			if least := boxes[e.from].rank + 2; boxes[e.to].rank < least {
				boxes[e.to].rank, moved = least, true
			}
		}
	}
	for i, b := range boxes {
		nearest := -1
		for _, e := range edges {
			if r := boxes[e.to].rank; e.from == i && (nearest < 0 || r < nearest) {
				nearest = r
			}
		}
		if b.rank == 0 && nearest > 0 {
			b.rank = nearest - 2
		}
	}
}

// pull is where some links would have a box.
func pull(b *box, links ...[]link) (x, weight float64) {
	for _, l := range slices.Concat(links...) {
		x, weight = x+l.to.x*l.weight, weight+l.weight
	}
	if weight == 0 {
		return b.x, 1e-3
	}
	return x / weight, weight
}

// order sorts each layer by where its neighbours are, up and down in turn, and keeps the best outcome.
func order(layers [][]*box) {
	number := func(layer []*box) {
		for i, b := range layer {
			b.x = float64(i)
		}
	}
	for _, layer := range layers {
		number(layer)
	}
	best, fewest := [][]*box(nil), 0.0
	for sweep := range 24 {
		if n := crossings(layers); best == nil || n < fewest {
			best, fewest = nil, n
			for _, layer := range layers {
				best = append(best, slices.Clone(layer))
			}
		}
		for i := range layers {
			layer := layers[i]
			if sweep%2 == 1 {
				layer = layers[len(layers)-1-i]
			}
			for _, b := range layer {
				b.x, _ = pull(b, [][]link{b.up, b.down}[sweep%2])
			}
			slices.SortStableFunc(layer, func(a, b *box) int { return cmp.Compare(a.x, b.x) })
			number(layer)
		}
	}
	copy(layers, best)
}

func crossings(layers [][]*box) (n float64) {
	for _, layer := range layers {
		for i, left := range layer {
			for _, right := range layer[i+1:] {
				for _, a := range left.down {
					for _, b := range right.down {
						if a.to.x > b.to.x {
							n += a.weight + b.weight
						}
					}
				}
			}
		}
	}
	return n
}

func place(layers [][]*box) (size point) {
	for _, layer := range layers {
		for _, b := range layer {
			b.x = 0
		}
	}
	for sweep := range 120 {
		for i := range layers {
			if sweep%2 == 1 {
				i = len(layers) - 1 - i
			}
			alignWithNeighbours(layers[i])
		}
	}
	left := 0.0
	size.y = margin
	for _, layer := range layers {
		tallest := 0.0
		for _, b := range layer {
			tallest, left = max(tallest, b.height), min(left, b.x-b.width/2)
		}
		for _, b := range layer {
			b.y = size.y + tallest/2
			if b.width == 0 {
				b.height = tallest // it passes straight by the layer's functions
			}
		}
		size.y += tallest + layerGap
	}
	for _, b := range slices.Concat(layers...) {
		b.x += margin - left
		size.x = max(size.x, b.x+b.width/2+margin)
	}
	return size
}

// alignWithNeighbours moves a layer's boxes as near to their neighbours as they can be without overlap: boxes that
// would collide move as one block, to the weighted mean of their wishes.
func alignWithNeighbours(layer []*box) {
	type block struct {
		first       int
		sum, weight float64
	}
	var blocks []block
	offsets := make([]float64, len(layer))
	for i, b := range layer {
		if i > 0 {
			offsets[i] = offsets[i-1] + (layer[i-1].width+b.width)/2 + boxGap
		}
		x, weight := pull(b, b.up, b.down)
		next := block{i, (x - offsets[i]) * weight, weight}
		for n := len(blocks); n > 0 && blocks[n-1].sum/blocks[n-1].weight > next.sum/next.weight; n-- {
			next, blocks = block{blocks[n-1].first, blocks[n-1].sum + next.sum, blocks[n-1].weight + next.weight}, blocks[:n-1]
		}
		blocks = append(blocks, next)
	}
	end := len(layer)
	for _, b := range slices.Backward(blocks) {
		for i := b.first; i < end; i++ {
			layer[i].x = b.sum/b.weight + offsets[i]
		}
		end = b.first
	}
}
