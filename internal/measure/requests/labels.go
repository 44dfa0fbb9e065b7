package requests

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/traffic"
)

// The labels that whet gives the samples of a route. The second is for a program that uses the first itself.
const (
	RouteLabel    = "route"
	ownRouteLabel = "whet.route"
)

// LabelRoutes replaces the serial numbers of requests, in the labels of some profiles, with their routes.
// With a nil report it only removes them.
func LabelRoutes(sets []*stack.Set, report *hook.Report) {
	key := RouteLabel
	if slices.ContainsFunc(sets, func(s *stack.Set) bool { return hasLabel(s, RouteLabel) }) {
		key = ownRouteLabel
	}
	for _, set := range sets {
		for i, labels := range set.LabelSets {
			at := slices.IndexFunc(labels, func(l stack.Label) bool { return l.Key == hook.Label })
			if at < 0 {
				continue
			}
			if route := routeOfSerial(report, labels[at].Text); route != "" {
				labels[at] = stack.Label{Key: key, Text: route}
			} else {
				set.LabelSets[i] = slices.Delete(labels, at, at+1)
			}
		}
	}
}

func hasLabel(set *stack.Set, key string) bool {
	return slices.ContainsFunc(set.LabelSets, func(labels []stack.Label) bool {
		return stack.Sample{Labels: labels}.Label(key).Text != ""
	})
}

func routeOfSerial(report *hook.Report, label string) string {
	serial, err := strconv.ParseUint(label, hook.LabelBase, 64)
	if err != nil || report == nil || serial < report.FirstSerial || serial-report.FirstSerial >= uint64(len(report.BySerial)/2) {
		return ""
	}
	number := int(binary.LittleEndian.Uint16(report.BySerial[2*(serial-report.FirstSerial):]))
	if number == 0 || number > len(report.Routes) {
		return ""
	}
	return report.Routes[number-1].Name
}

var (
	// patternKeys are the labels under which programs and tracing libraries put a route, best first.
	patternKeys = []string{
		ownRouteLabel, RouteLabel, "http.route", "http_route", "pattern", "trace endpoint", "endpoint", "handler", "grpc.method", "grpc_method", "rpc.method", "rpc",
	}
	methodKeys = []string{"method", "http.method", "http_method", "http.request.method"}
	// pathValue matches a path, with or without a method.
	pathValue  = regexp.MustCompile(`^(?:([A-Z]+) )?(/\S*)$`)
	httpMethod = regexp.MustCompile(`^[A-Z]+$`)
)

// Namer tells the route of a sample from its labels, whoever set them. Its zero value is ready for use.
type Namer struct {
	paths traffic.Routes
}

// Key returns the label that names routes in a profile, or "". Any label whose values are all paths will do.
func Key(set *stack.Set) string {
	for _, key := range patternKeys {
		if hasLabel(set, key) {
			return key
		}
	}
	allPaths := map[string]bool{}
	for _, labels := range set.LabelSets {
		for _, l := range labels {
			soFar, seen := allPaths[l.Key]
			allPaths[l.Key] = (soFar || !seen) && pathValue.MatchString(l.Text)
		}
	}
	best := ""
	for key, ok := range allPaths {
		// A path under such a name is a file's.
		isFile := strings.Contains(key, "file") || strings.Contains(key, "dir")
		if ok && !isFile && (best == "" || key < best) {
			best = key
		}
	}
	return best
}

// Route returns the route in some labels, or "". A path that is not a pattern loses its ids and its query.
func (n *Namer) Route(labels []stack.Label, key string) string {
	sample := stack.Sample{Labels: labels}
	value := sample.Label(key).Text
	parts := pathValue.FindStringSubmatch(value)
	if parts == nil {
		return value
	}
	method, path := parts[1], parts[2]
	for _, methodKey := range methodKeys {
		if text := sample.Label(methodKey).Text; method == "" && httpMethod.MatchString(text) {
			method = text
		}
	}
	path, _, hasQuery := strings.Cut(path, "?")
	isPattern := strings.ContainsAny(path, "{*") || strings.Contains(path, "/:")
	hasValues := hasQuery || slices.ContainsFunc(strings.Split(path, "/"), traffic.IsID)
	if !isPattern && (hasValues || !slices.Contains(patternKeys, key)) {
		return strings.TrimSpace(n.paths.Of(method, path))
	}
	return strings.TrimSpace(method + " " + path)
}
