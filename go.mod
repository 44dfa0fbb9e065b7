module whet.example/whet

go 1.26.0

require (
	github.com/aymanbagabas/go-udiff v0.4.2
	github.com/google/pprof v0.0.0-20261207092506-5fc685c84086
	golang.org/x/mod v0.44.0
	golang.org/x/sys v0.51.0
)
