//go:build !linux && !darwin

package system

// release does nothing here, so a service's second version cannot start beside its first. Its
// generated calls then go without real values.
func release() {}
