// Package join makes a path of its parts, in five ways.
package join

import (
	"bytes"
	"fmt"
	"strings"
)

// Plus copies all that it has so far, for each part.
func Plus(parts []string) string {
	path := ""
	for _, part := range parts {
		path += "/" + part
	}
	return path
}

// Sprintf does the same, and reads a format too.
func Sprintf(parts []string) string {
	path := ""
	for _, part := range parts {
		path = fmt.Sprintf("%s/%s", path, part)
	}
	return path
}

// Buffer grows by doubling, and copies once more to make the string.
func Buffer(parts []string) string {
	var path bytes.Buffer
	for _, part := range parts {
		path.WriteByte('/')
		path.WriteString(part)
	}
	return path.String()
}

// Builder grows as append does, and hands over its memory as the string.
func Builder(parts []string) string {
	var path strings.Builder
	for _, part := range parts {
		path.WriteByte('/')
		path.WriteString(part)
	}
	return path.String()
}

// Sized measures first, as strings.Join does, and so allocates once.
func Sized(parts []string) string {
	size := len(parts)
	for _, part := range parts {
		size += len(part)
	}
	var path strings.Builder
	path.Grow(size)
	for _, part := range parts {
		path.WriteByte('/')
		path.WriteString(part)
	}
	return path.String()
}
