package load

import (
	"cmp"
	"fmt"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// Result is what a load measured.
type Result = result.Load

func mostErrorsFirst(a, b result.RouteErrors) int {
	return cmp.Or(cmp.Compare(b.Errors, a.Errors), cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Route, b.Route))
}

func failing(routes []result.RouteErrors) (some []result.RouteErrors) {
	for _, route := range routes {
		if route.Errors > 0 {
			some = append(some, route)
		}
	}
	return some
}

// generatorLimit says so if the generator could not do what was asked, and is otherwise empty.
func generatorLimit(r *result.Load, pace pacing, cores int) string {
	switch busy := r.ClientCPU / r.Duration.Seconds() / float64(cores); {
	case r.Unreachable:
	case r.Share(pace.late) > 0.05:
		return fmt.Sprintf("the generator is the limit: %s of the requests left over %v late, which counts in their latency; lower --rate, or give whet more CPU",
			unit.Percent(r.Share(pace.late)), tolerance)
	case busy > 0.8 && r.Duration > 100*time.Millisecond:
		return fmt.Sprintf("the generator is the limit: it used %s of its %s, so the server may be able to do more", unit.Percent(busy), unit.Plural(cores, "core"))
	case r.ErrorKinds[result.ErrorLimit] > 0:
		return "the generator is the limit: it ran out of descriptors or ports; lower -c, or keep connections alive"
	}
	return ""
}

func addWarnings(r *result.Load, pace pacing, limit string) {
	add := func(format string, args ...any) { r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...)) }
	for _, text := range []string{r.ManyErrors(), r.EndedEarly, limit} {
		if text != "" {
			add("%s", text)
		}
	}
	if r.Share(pace.queued) > 0.01 {
		add("%s of the requests waited for one of the %s, which counts in their latency: the server stalled or cannot keep up with this rate, or -c is too low",
			unit.Percent(r.Share(pace.queued)), unit.Plural(r.Connections, "connection"))
	}
	if r.Share(r.Statuses["301"]+r.Statuses["302"]+r.Statuses["303"]+r.Statuses["307"]+r.Statuses["308"]) > 0.5 {
		add("most replies are redirects: give the final URL, or follow them with --redirects N")
	}
	if r.Share(r.Statuses["415"]) > 0.5 {
		add("most replies refuse the Content-Type: give the right one with -H, or for a gRPC server write the URL as grpc://HOST:PORT/package.Service/Method")
	}
}
