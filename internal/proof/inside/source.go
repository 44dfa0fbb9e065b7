// Package inside holds the packages that run inside the user's binaries. They are built by the
// user's Go, as part of its standard library, so they import nothing else of whet's but sqltext, and use no
// API newer than Go 1.23.
package inside

import "embed"

// Source is this folder.
//
//go:embed *
var Source embed.FS
