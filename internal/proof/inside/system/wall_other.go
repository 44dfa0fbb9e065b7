//go:build !linux || !(amd64 || arm64)

package system

func buildWall(string) bool { return false }
