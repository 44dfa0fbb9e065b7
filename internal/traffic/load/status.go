package load

import (
	"slices"
	"strconv"

	"whet.example/whet/internal/formats/result"
)

// A status is one number: HTTP's below grpcOK, and gRPC's codes from there on.
const (
	grpcOK      = 1000
	statusCount = grpcOK + len(grpcNames)
)

// grpcNames are gRPC's statuses, in the order of their codes.
var grpcNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED",
	"FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

// GRPCStatus returns the status for a gRPC code. A code that gRPC does not define is UNKNOWN.
func GRPCStatus(code int) int {
	if code < 0 || code >= len(grpcNames) {
		code = slices.Index(grpcNames[:], "UNKNOWN")
	}
	return grpcOK + code
}

// IsError reports whether a reply with a status counts as an error.
func IsError(status int) bool { return status >= 400 && status != grpcOK }

// StatusName spells a status, as "404" or "NOT_FOUND".
func StatusName(status int) string {
	if status >= grpcOK && status < statusCount {
		return grpcNames[status-grpcOK]
	}
	return strconv.Itoa(status)
}

func errorKindOf(status int) string {
	if status >= grpcOK {
		return StatusName(status)
	}
	return strconv.Itoa(status/100) + "xx"
}

// requestFaults are the kinds of error that follow from what was asked, and not from the server's state of health.
var requestFaults = []string{
	"4xx", "INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "FAILED_PRECONDITION", "OUT_OF_RANGE", "UNAUTHENTICATED",
}

// ServerErrors counts the errors of a load for which neither its requests nor whet's limits are to blame.
func ServerErrors(r *result.Load) int64 {
	n := r.Errors - r.ErrorKinds[result.ErrorLimit]
	for _, kind := range requestFaults {
		n -= r.ErrorKinds[kind]
	}
	return n
}
